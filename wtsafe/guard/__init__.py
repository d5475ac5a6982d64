"""The git hooks that refuse commits in the shared checkout."""
