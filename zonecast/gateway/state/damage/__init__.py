"""What keeps damage small: checked records, and the salvage of a damaged file."""
