"""Prophesee's RAW and DAT files, and the encodings inside RAW."""
