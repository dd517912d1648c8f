"""Measuring what a namespace uses of its quotas. The commit loop enforces them."""
