"""How rules are proposed, tried, ranked and repaired."""
