"""The read-only HTTP side of the daemon: the status page, its API, metrics and health."""
