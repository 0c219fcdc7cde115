"""Convert, enlarge, densify and measure event-camera recordings."""
