//! Answers a request with an LLM that follows the chosen skills.
