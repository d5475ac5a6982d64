"""One module or folder per command. Each checks its arguments, calls down, and returns a frozen result."""
