"""Saving work and bringing it back, and moving work out of the shared checkout."""
