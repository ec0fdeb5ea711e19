"""A history read straight from a ThingsBoard server."""
