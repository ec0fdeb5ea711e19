"""What commands do without the daemon: survey, record, replay and step a site."""
