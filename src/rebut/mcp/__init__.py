"""The MCP server: six tools over the API."""
