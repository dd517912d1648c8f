"""Retry, rerun and restart over a tree of runs.

`planning` works out a recovery from a consistent view of the tree, and refuses it if any run would. The recovery is
then applied from the top down: the highest run that it changes gets a `Recover` command, and passes the rest on to its
children by letter. So that run's lock puts the recoveries and terminations of a tree in one order. Planning and
applying use the same rules, which are in `operations`.
"""
