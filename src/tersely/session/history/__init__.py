"""The caller's message list, tracked from request to request, and the text that is sent for each tool result."""
