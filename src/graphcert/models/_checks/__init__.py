"""Whether a certificate of a model could be false."""
