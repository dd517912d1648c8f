"""Bodies that go to or come from the blob store."""
