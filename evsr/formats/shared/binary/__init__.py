"""What the formats of fixed-width records share: comment headers, narrow clocks and packed addresses."""
