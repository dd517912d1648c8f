"""Conductor's Files API, and the payloads that clients upload instead of posting them."""
