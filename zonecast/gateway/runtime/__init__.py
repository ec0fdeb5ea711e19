"""The daemon: its life, the running site, the pipeline and the tick worker."""
