"""The daemon: links, stored state, ThingsBoard and HTTP."""
