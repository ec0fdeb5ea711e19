"""What goes to the local broker: each zone's advice, and Home Assistant's discovery."""
