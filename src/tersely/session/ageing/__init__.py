"""Old tool results become digests when a rewrite of the history is free, or pays for the cache that it breaks."""
