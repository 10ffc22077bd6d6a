"""What gets an answer, and how answers are tallied and scored."""
