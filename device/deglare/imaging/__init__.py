"""Pure functions on raw frames."""
