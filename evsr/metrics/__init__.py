"""Measures of one recording, and of the distance between two."""
