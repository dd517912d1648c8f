"""Showing open circuits, and probing one at an operator's request."""
