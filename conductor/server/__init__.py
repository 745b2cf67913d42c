"""The service: an OpenAI-compatible endpoint, a native API, a web page and MCP, over one engine."""
