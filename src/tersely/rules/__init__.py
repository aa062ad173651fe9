"""Rules that say which lines are routine, and how they evolve. A proposer only proposes: the gate decides."""
