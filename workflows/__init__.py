"""Example workflows with their workers. Run one against a server: python -m workflows order_fulfilment"""
