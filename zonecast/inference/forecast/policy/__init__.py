"""From chances of occupancy to empty windows and setpoints that keep the operator's limits."""
