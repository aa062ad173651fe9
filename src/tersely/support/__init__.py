"""What every other part may use: settings, errors, tokens, secrets, files and workers."""
