"""Zigbee2MQTT: its topics, and each device's state as its `exposes` declare it."""
