"""Moving large values between requests, the blob store and responses, a page at a time.

`model.large.pointers` describes the format. Nothing here runs inside a transaction.
"""
