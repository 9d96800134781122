"""From a checkpoint to a checked model bundle."""
