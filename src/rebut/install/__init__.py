"""Puts Rebut's skills and MCP server into coding agents, and takes them out again."""
