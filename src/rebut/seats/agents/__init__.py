"""Seats filled by coding agents: their own commands, or the Agent Client Protocol."""
