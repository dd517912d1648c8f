"""Programs that run in the peers' own environment. Each reads a count, runs so many chains, and prints the seconds."""
