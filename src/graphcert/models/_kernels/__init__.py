"""Built-ins that count substructures, in compiled loops."""
