"""Runs as web pages: served live, or written as one file. Both use the same templates."""
