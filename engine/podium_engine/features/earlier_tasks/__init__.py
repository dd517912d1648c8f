"""Letting a running task read the earlier tasks of its run."""
