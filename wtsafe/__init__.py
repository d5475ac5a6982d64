"""A safe git worktree manager for parallel coding agents. The public names live in `wtsafe.api`."""

__version__ = "0.1.0"
