"""From samples in any order to closed bins."""
