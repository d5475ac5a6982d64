"""Bringing a tree up to date with its parent."""
