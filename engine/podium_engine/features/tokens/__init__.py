"""Counting the tokens of paid calls, and keeping trees of runs within their budgets."""
