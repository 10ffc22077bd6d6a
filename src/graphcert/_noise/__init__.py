"""Pair rules, regions, budgets, and the sampler that draws noisy copies of a graph."""
