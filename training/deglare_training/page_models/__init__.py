"""Training the small networks that look at pages: `layout`, `upright` and `mrz`."""
