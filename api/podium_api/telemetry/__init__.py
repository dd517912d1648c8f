"""What a server tells its operators: metrics, logs, probes and traces."""
