"""Finds devices in traffic and in controllers' lists, and adds them to a points list."""
