"""Formats that were made for graphs."""
