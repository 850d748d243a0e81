//! Clients for Anthropic Messages and OpenAI-compatible servers.
