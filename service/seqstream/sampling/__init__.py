"""Sampling algorithms. No I/O happens here."""
