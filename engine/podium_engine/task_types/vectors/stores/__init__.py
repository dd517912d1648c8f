"""A module for each kind of store.

Each store has a table that lists its indexes, and a table for each index. That one is named by the index's number, so
no name from a task is ever part of a statement.
"""
