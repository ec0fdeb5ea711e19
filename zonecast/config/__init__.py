"""The site file and the points list, as validated settings."""
