"""Checkpoints: the short text that an added type's function keeps across crashes."""
