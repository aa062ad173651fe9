"""The changes that need no model."""
