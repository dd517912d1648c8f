"""What lets many namespaces share a server: idle ones cost nothing, and busy ones have a fair share and quotas."""
