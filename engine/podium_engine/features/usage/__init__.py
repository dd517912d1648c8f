"""Which definitions and open runs use a task definition, a workflow, a secret, an environment value or a webhook."""
