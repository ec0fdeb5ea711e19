"""Noticing damage to records, files and backups, and keeping its cost small."""
