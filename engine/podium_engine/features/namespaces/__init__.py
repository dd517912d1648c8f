"""The registry of namespaces, which the default namespace holds."""
