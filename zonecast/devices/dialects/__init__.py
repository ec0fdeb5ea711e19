"""One module for each way in which devices speak."""
