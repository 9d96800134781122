"""Training the small networks that look at pages: their examples, networks, recipes and loop."""
