"""The gateway to git, and typed queries on top of it."""
