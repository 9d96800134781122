"""`deglare doctor`."""
