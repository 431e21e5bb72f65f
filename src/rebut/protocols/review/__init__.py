"""Adversarial review of a change that exists."""
