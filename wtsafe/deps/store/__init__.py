"""Pristine installs, filed by key, from which trees get private copies."""
