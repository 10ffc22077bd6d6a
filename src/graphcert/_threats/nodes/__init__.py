"""Attacks on nodes: changed, added, removed, or given another label."""
