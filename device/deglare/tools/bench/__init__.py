"""`deglare bench`: what each stage costs, and what a subscriber gets."""
