"""Where frames come from: a GenICam camera in its own process, or replayed files."""
