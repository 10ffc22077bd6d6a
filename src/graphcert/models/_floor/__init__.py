"""Models that ignore the edges."""
