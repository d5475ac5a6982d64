"""One module per job. Operations return frozen results, and never print or exit."""
