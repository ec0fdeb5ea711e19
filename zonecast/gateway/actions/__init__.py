"""What operators do to a running site: pauses, declared periods and mutes, with their log."""
