"""What was saved: the ledger's sums, as tables and as one HTML page."""
