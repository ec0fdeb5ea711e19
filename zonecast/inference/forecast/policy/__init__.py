"""From chances of occupancy to empty windows that keep the operator's risk limits."""
