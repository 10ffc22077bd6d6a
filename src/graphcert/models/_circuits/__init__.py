"""A model as arithmetic on real numbers, with bounds on what float32 makes of it."""
