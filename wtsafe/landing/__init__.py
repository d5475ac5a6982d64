"""Landing a branch: the queue, the candidate commit, and moving and pushing the protected branch."""
