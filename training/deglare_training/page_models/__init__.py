"""Training the small networks that look at pages: `layout`, `damage`, `upright` and `mrz`."""
