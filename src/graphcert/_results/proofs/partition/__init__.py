"""The vote, or the median, of a graph's parts."""

from graphcert._results.proofs.partition.method import MOST_PARTS, By, Partition, PartVotes, winner
from graphcert._results.proofs.partition.values import PartitionedValues

__all__ = ["MOST_PARTS", "By", "PartVotes", "Partition", "PartitionedValues", "winner"]
