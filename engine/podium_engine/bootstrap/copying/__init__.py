"""`podium namespaces copy`: copying a namespace, with its open runs, into another database."""
