"""A simulated building, through an embedded broker, into the real daemon on a fast clock."""
