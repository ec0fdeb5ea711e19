"""The model bundle format, and the base bundle."""
