"""Runs a program once for each distinct neighbourhood of a block's samples.

A row of a value on nodes depends on a node and on what lies within some hops of it. Under sparse
noise few such neighbourhoods occur. `neighbourhoods` numbers them exactly, `spaces` says which rows
a value therefore has, `plan` finds each value's space, and `values` computes. Where all that can
occur are few, `subtrees` finds a node's from the sample's bits. `runner` chooses.

Neighbourhoods are compared whole, with their nodes' and edges' data, so two that differ never share
a row.
"""
