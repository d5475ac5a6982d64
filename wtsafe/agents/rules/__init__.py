"""Judging one call of an agent's tool. The hook loads this for every call, so it imports little."""
