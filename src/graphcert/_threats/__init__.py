"""What an attacker may change, and budgets that limit it."""
