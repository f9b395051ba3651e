"""Scores and filters over patterns."""
