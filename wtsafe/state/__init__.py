"""What wtsafe stores about a repository: the registry, the event log and the landings."""
