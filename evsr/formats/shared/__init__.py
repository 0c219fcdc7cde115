"""What several codecs use: headers, columns and arrays."""
