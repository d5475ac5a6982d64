"""Branches: valid names, start points, fetching, and whether one has landed."""
