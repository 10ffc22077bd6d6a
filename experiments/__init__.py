"""Experiments on graphcert's public interface."""
