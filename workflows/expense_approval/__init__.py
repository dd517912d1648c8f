"""An approval: a manager has two days to answer, then a director has one, and then the claim is rejected."""
