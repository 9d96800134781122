"""What the commands other than `run`, `watch` and `view` do."""
