"""History files, from their cells to checked samples."""
