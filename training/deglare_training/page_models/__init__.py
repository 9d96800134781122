"""Training the two small networks that look at pages: `layout` and `upright`."""
