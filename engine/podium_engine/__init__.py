"""The Podium workflow engine."""
