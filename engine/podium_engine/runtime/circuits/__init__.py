"""Circuit breakers: while a peer or a destination fails, its work waits, and one call at a time probes it."""
