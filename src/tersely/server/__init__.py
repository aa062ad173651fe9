"""The processes that outlive one tool call: the resident, and the proxy for Codex."""
