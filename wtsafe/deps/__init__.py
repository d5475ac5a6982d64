"""Private dependencies for each tree."""
