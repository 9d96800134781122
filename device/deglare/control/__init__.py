"""Requests between the kiosk's own processes, over Unix sockets."""
