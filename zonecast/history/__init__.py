"""Past data, from files or ThingsBoard, as closed bins."""
