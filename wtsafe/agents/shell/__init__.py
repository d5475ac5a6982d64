"""Reading a shell script, to learn which commands it would run, and where."""
