"""What is on the platen, and when to capture it."""
