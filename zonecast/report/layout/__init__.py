"""A report laid out: as a page, as a sheet, as JSON, and in brief for a terminal."""
