"""uv, Poetry and pip."""
