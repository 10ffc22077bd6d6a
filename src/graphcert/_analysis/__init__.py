"""Work on top of certification: choosing the noise, attacks, and auditing a stored run."""
