"""Trying an event handler on a sample message. Nothing is written, and nothing is sent."""
