"""What each host's hook events mean, and how it takes a reply."""
