"""Values that are too large for the database, and are kept in the blob store."""
