"""Deleting the cached outputs that have expired. `decider.caching` reads and writes them."""
