"""The rule that picks a winner from validation figures. The floor's are always the first."""

from collections.abc import Hashable, Iterable, Sequence

from graphcert._defending.scores import Terms, pooled

# In standard errors: what a candidate must gain over the floor; a difference beyond the noise; and
# one that drops a candidate early.
GAIN, NOISE, HOPELESS = 1, 2, 3
FLOOR = 0


def tied_with_best(
    terms: Sequence[Terms], among: Iterable[int], errors: float, *, clean: bool = False
) -> list[int]:
    """Those within so many standard errors of the leader."""
    figures = {i: (terms[i].clean if clean else terms[i].certified).sum() for i in among}
    best = terms[max(figures, key=figures.__getitem__)]
    return [i for i in figures if not best.lead(terms[i], clean=clean).is_beyond(errors)]


def certifies_more(own: Terms, floor: Terms) -> bool:
    """No single graph may decide that."""
    return own.lead(floor).without_largest().is_beyond(GAIN)


def winner(terms: Sequence[Terms], among: Iterable[int] | None = None) -> int:
    """One that gains over the floor, or else the floor, since that holds against any budget. The
    certified figure decides; where that ties, the clean one."""
    floor = terms[FLOOR]
    gaining = [
        i
        for i in (range(len(terms)) if among is None else among)
        if certifies_more(terms[i], floor)
        or (terms[i].lead(floor).size >= 0 and terms[i].lead(floor, clean=True).is_beyond(NOISE))
    ]
    if not gaining:
        return FLOOR
    best = tied_with_best(terms, tied_with_best(terms, gaining, NOISE), NOISE, clean=True)
    return max(best, key=lambda i: terms[i].certified.sum() + terms[i].clean.sum())


def winners(by_target: Sequence[Sequence[Terms]], proofs: Sequence[Hashable] | None) -> list[int]:
    """One for each target. A run has one proof, so they all have the same of `proofs`, or are the
    floor. Without `proofs` models cannot be combined, and the targets choose one together."""
    # An error counts as a share of the floor's.
    scales = [-min(each[FLOOR].certified.sum(), 0) or 1 for each in by_target]

    def together(chosen: Sequence[int]) -> Terms:
        return pooled([terms[i] for terms, i in zip(by_target, chosen, strict=True)], scales)

    every, count = range(len(by_target[0])), len(by_target)
    if proofs is None or count == 1:
        return [winner([together([i] * count) for i in every])] * count
    options = [
        [winner(terms, (i for i in every if proofs[i] == proof)) for terms in by_target]
        for proof in dict.fromkeys(proofs)
    ]
    return max(options, key=lambda chosen: (together(chosen).certified.sum(), any(chosen)))
