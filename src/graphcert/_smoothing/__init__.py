"""`Smoothed`: drawing votes, on any number of workers, and turning them into certificates."""
