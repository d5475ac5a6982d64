"""`doctor`: check the whole installation. It sits above the operations and the agent tools that it checks."""
