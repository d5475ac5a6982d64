"""`deps`: audit, scrub or update dependencies."""
