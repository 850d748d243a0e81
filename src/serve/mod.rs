//! The prompt hook, the MCP server and the HTTP API.
