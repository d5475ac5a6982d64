"""Confinement: what a command in a tree may write, and the parent process that serves it meanwhile."""
