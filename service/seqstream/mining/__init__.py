"""Closed sequential patterns with error bounds. No I/O happens here."""
