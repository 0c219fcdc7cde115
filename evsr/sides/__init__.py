"""What a camera records beside its events, and how it follows them. No format is known here."""
