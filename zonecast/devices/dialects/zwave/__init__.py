"""Z-Wave JS, over its own websocket and through Z-Wave JS UI's MQTT topics."""
