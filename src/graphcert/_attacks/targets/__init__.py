"""What is attacked on one graph: it scores candidates fast, and confirms a find the plain way."""
