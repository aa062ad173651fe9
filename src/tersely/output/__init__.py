"""Text in, verdicts out. Pure: nothing here knows a store or a host."""
