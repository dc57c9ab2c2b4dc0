"""Tools from MCP servers, over connections that stay open and come back after a failure."""
