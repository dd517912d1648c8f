"""Applying a caller's limits in queries."""
