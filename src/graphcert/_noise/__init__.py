"""`Noise`, the samplers that draw noisy copies of a graph, and the `Samples` that they give."""
