"""`Certificate`, `Run`, and their files."""
