"""Model bundles and the back ends that run them."""
