"""What each method proves, and how that is stored."""
