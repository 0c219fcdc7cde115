"""Clean-up: stages that only remove events, and say how many."""
