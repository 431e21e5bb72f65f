"""Adversarial planning: draft, review, refine, validate."""
