"""The pool that a team shares."""
