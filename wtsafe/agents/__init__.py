"""Isolation inside the agent tools, through their own hooks."""
