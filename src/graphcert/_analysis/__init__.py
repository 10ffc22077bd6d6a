"""Work on top of certification: choosing the noise."""
