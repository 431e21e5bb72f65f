"""Cases that are commits of a real repository: reviewing them, marking the findings, and the figures."""
