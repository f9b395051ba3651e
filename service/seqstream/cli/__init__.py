"""Commands, tables, progress and plots."""
