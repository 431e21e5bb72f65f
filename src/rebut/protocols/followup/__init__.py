"""A question about a finished run."""
