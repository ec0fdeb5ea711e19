"""Every rule on who is there, for live readings and closed bins alike."""
