"""Installs that hold their own path: each is made in a spare, and rewritten when that is claimed."""
