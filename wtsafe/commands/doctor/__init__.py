"""`doctor`: check the whole installation."""
