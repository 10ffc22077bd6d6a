"""Does this derive from the edges?

An attacker's flips would change it, and no noise hides it. So a certificate that rests on it is
anchored: it holds for the classifier that takes it from the trusted graph.

Readers say in `marks` what their format derives. `detect` looks at the data itself, of every graph
that is certified, wherever it came from. There `comparison` holds node data against the
`statistics` of the edges, and `transforms` knows what toolkits compute. `anchors` makes the input
of an anchored classifier.
"""
