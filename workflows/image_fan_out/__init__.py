"""A dynamic fork: each image of a list gets a thumbnail in parallel, and the results are gathered in order."""
