"""What a run was made from, for the head of a table."""

from collections import Counter
from itertools import chain

from graphcert._results.results import Results


def facts_of(*runs: Results) -> dict[str, str]:
    """Of one run, or of its folds, which may have chosen different models and proofs."""
    first, by_method = runs[0], dict[str, list[Results]]()
    for run in runs:
        by_method.setdefault(str(run._method), []).append(run)
    found = {"Model": Counter(run.settings.model for run in runs if run.settings.model)}
    for same in by_method.values():
        pooled = Results(chain(*same), settings=same[0].settings)
        for name, fact in same[0]._method.facts(pooled).items():
            found.setdefault(name, Counter()).update([fact] * len(same) * bool(fact))
    data = f"{sum(map(len, runs)):,} {first._noun}s"
    data += f" of {first.settings.data}" if first.settings.data else ""
    return {"Data": data + f", in {len(runs)} folds" * (len(runs) > 1)} | {
        name: "; ".join(
            fact + f" ({count} of {len(runs)} folds)" * (count < len(runs))
            for fact, count in counts.most_common()
        )
        for name, counts in found.items()
        if counts
    }


def settings_lines(*runs: Results) -> list[str]:
    return [f"{name + ':':8}{fact}" for name, fact in facts_of(*runs).items()]
