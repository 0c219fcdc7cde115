"""The default temporal method."""
