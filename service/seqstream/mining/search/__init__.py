"""The depth-first search for closed patterns, on bitmaps. See docs/architecture.md."""
