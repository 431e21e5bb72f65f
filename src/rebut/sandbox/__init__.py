"""Runs code that a model wrote: no network, no secrets, and one folder to write in."""
