"""Everything that is particular to a language or a package manager."""
