"""Carries one request through its phases. Workflows are data; the runner is the same for all."""
