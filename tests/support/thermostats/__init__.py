"""Simulated thermostats behind each MQTT stack, and a real daemon that controls them."""
