"""MCP servers' tools as experts."""
