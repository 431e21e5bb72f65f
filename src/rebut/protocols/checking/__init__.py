"""Finds, runs and judges a project's checks."""
