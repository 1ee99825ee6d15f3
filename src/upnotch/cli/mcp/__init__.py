"""`mcp`: the agent's commands as an MCP server on stdio."""
