"""Arguments in, text or JSON out. No logic."""
