"""Where training pairs come from, and how they become batches."""
