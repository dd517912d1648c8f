"""How event handlers and webhooks are doing: what waits for them, and what last failed."""
