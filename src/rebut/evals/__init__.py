"""Measures the protocols against asking a model once, and against a vote of the same cost."""
