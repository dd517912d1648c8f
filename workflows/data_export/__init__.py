"""An export: poll a slow service until its file is ready, tell the customer either way, and always clean up."""
