"""Showing the replies that a run keeps until their tasks open."""
