"""The state folder: what is stored, and how it is read back."""
