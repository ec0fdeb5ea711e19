"""To ThingsBoard: the outbox, and its delivery within the server's limits."""
