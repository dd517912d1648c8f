"""Messages in and out: the outbox, the reply queues, and one module for each broker."""
