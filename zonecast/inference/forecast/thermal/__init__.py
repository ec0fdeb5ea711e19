"""How each room warms and cools, learned from its temperatures, setpoints and the weather."""
