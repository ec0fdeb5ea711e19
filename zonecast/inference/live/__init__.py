"""On the event loop: the open bin, each zone's advice, and its setback."""
