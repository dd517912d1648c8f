"""Namespaces on Citus, each a distributed schema whose tables are all on one worker node.

Podium connects only to the coordinator. The default namespace stays there, as ordinary tables, since every request
needs its keys and its registry.
"""
