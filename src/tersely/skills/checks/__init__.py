"""What code can tell about two wordings, with no model."""
