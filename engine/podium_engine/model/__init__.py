"""Definitions, executions, tasks and statuses, as plain typed data."""
