"""Folders of skills: compressing, splitting and checking them."""
