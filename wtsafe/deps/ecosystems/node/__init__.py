"""npm, Yarn, pnpm and bun."""
