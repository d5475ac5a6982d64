"""`hook`: answer one event from an agent tool."""
