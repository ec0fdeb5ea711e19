"""Room bookings, from iCalendar files and URLs."""
