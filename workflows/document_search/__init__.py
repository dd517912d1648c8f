"""Retrieval: documents are indexed, those nearest to a question are found, and a model answers from them.

The server needs the `ai` extra. With no account, start it with OPENAI_BASE_URL=http://127.0.0.1:8091/v1, where this
example runs a stand-in that is not a model: it matches words, and quotes the best match. For real models, give the
server a provider's variables instead, and name the provider and its models in `input.json`.
"""
