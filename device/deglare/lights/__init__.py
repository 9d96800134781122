"""LED banks and their safety limits."""
