"""Whatever runs inside a tree: its environment, its ports, and its set-up and tear-down commands."""
