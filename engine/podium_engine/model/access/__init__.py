"""What a caller may reach."""
