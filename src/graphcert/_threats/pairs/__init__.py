"""Flips of node pairs: the rules and regions that sort the pairs."""
