"""Text as rows and cells, and the edge lists that tables hold."""
