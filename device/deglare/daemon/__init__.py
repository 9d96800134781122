"""`deglare run`: `start` puts the parts together, and `loop` drives them."""
