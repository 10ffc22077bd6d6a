"""Models that are trained for a budget of flips: the floor's scores, plus what the edges add."""
