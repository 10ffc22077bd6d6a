"""`Certificate` and `Run`."""
