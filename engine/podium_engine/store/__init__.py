"""The schema and the queries, by subject. What differs between databases is in postgres.py and sqlite.py."""
