"""Checking that the blob store is the one that belongs to the database."""
