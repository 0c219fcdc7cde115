"""Count maps: counting, writing and drawing."""
