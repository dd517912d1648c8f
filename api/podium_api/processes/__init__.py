"""`podium serve --workers N`: a parent that owns the port, and N children, each of which is a whole server."""
