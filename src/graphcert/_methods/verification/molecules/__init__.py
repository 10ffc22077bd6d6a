"""Verification against edits of molecules."""
