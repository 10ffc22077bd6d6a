"""Proofs that a real output stays within an interval."""

from graphcert._results.method import Method
from graphcert._results.proofs.values.extremes import VerifiedValues
from graphcert._results.proofs.values.medians import PartitionedValues
from graphcert._results.proofs.values.quantiles import SmoothedValues

# By the name of the method for classes, which they share.
OF_VALUES: dict[str, type[Method]] = {
    kind.name: kind for kind in (SmoothedValues, VerifiedValues, PartitionedValues)
}
