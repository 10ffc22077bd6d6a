"""TRANSITION"""

from graphcert._results.proofs.partition.values import PartitionedValues, PartValues

__all__ = ["PartValues", "PartitionedValues"]
