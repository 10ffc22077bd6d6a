"""What the built-ins learn from, and the learners that they share."""
