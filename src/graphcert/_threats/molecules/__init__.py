"""Edits that make another valid molecule of one."""
