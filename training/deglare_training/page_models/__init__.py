"""Training the small networks that look at pages: `layout`, `damage`, `refine`, `upright` and `mrz`."""
