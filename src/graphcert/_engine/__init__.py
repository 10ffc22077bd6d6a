"""Workers, random streams, progress and resuming, for any kind of work on graphs."""
