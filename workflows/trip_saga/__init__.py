"""A saga: a trip is booked step by step, and if a step fails, those that were done are undone in reverse."""
