"""A caller's message list, followed from request to request, with what stands for each tool result in it."""
