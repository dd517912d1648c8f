"""A tool-calling loop: a model looks up an order and asks for a refund, which a person must approve."""
