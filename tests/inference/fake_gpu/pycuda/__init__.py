"""Stands in for pycuda when its parent folder is on the path."""
