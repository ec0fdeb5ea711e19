"""What zonecast would have said about a history, and how right it was."""
