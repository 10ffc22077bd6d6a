"""Turns --method and its options into a classifier. No other part of a command knows the proofs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, cast

from typer import Context

import graphcert
from graphcert._cli.model import Found
from graphcert._cli.options import was_given
from graphcert._cli.output import note
from graphcert._errors import GraphCertError, choices

if TYPE_CHECKING:
    from graphcert import Dataset, Noise, Run
    from graphcert._methods.base import CertifiedClassifier
    from graphcert._methods.smoothing.smoothed import Smoothed
    from graphcert._tasks.task import Task
    from graphcert._threats.budget import Quotas

_INSTEAD = {
    "noise": " To name regions, use --regions.",
    "until": " To name a budget, use --budget.",
    "regions": " Smoothing takes its regions from --noise.",
}
_FORMS = (
    "Write flip=0.05, or add=0.002,delete=0.6, or the path of a TOML file. For node features, "
    "add features.add=0.01,features.delete=0.6; and for attacks on nodes, nodes.drop=0.8."
)
_CHANCES = ("flip", "add", "delete")


@dataclass(frozen=True)
class MethodChoice(ABC):
    """A method with its options. What they leave open is as in the classifier of --model."""

    # The noise, or the regions of a method that has none.
    regions: "Noise | None" = None
    parts: int | None = None
    by: str | None = None

    name: ClassVar[str]
    adjective: ClassVar[str]
    # The commands' parameters that not every method has; and the keywords of its `certify`.
    parameters: ClassVar[tuple[str, ...]]
    keywords: ClassVar[tuple[str, ...]] = ()
    # Whether it draws samples, and so has a seed and an alpha.
    is_random: ClassVar[bool] = False
    # Whether its classifier answers as the undefended model does.
    is_the_model: ClassVar[bool] = False

    @abstractmethod
    def _made(
        self, found: Found, own: Any, regions: "Noise | None", classes: Any, *, aloud: bool
    ) -> "CertifiedClassifier":
        """`own` is the classifier of --model, if that has this method."""

    def _keeps_schema(self, own: "CertifiedClassifier") -> bool:
        return self.regions is None

    def options(self, **given: Any) -> dict[str, Any]:
        """Those that its classifier takes, and that have a value."""
        return {key: given[key] for key in self.keywords if given.get(key) is not None}

    def edge_values(self, rows: Sequence[str] | None, found: Found) -> Any:
        """--edge-value, or else those that a defence was chosen for."""
        return read_edge_values(rows) or (found.edge_values if self.is_that_of(found) else None)

    def is_that_of(self, found: Found) -> bool:
        """Whether budgets mean what they do for the classifier that --model names."""
        return _own_method(found) is type(self) and self.regions is None

    def classifier(
        self, found: Found, dataset: "Dataset | None" = None, classes: str | None = None
    ) -> "CertifiedClassifier":
        """Without the data, it only serves to check the options."""
        own = found.classifier if _own_method(found) is type(self) else None
        if own is not None and self == type(self)() and classes is None:
            return own
        named = None if dataset is None else found.classes(dataset, classes)
        regions = own._regions if own is not None and self.regions is None else self.regions
        made = self._made(found, own, regions, named, aloud=dataset is not None)
        if own is not None and self._keeps_schema(own):
            made._adopt(own._own_schema)
        return made

    def facts(self, classifier: "CertifiedClassifier") -> dict[str, str]:
        """What tells the classifier from its model."""
        return {}

    def by_chance(self, classifier: "CertifiedClassifier") -> bool:
        """Whether its answers and proofs can be wrong by chance."""
        return False


class _Smoothing(MethodChoice):
    name, adjective, is_random = "smoothing", "smoothed", True
    parameters = ("noise", "samples", "alpha", "until")
    keywords = ("samples", "alpha", "until", "seed")

    def _made(self, found: Found, own: Any, regions: Any, classes: Any, *, aloud: bool) -> Any:
        return graphcert.Smoothed(
            found.model, regions, classes=classes, deterministic=found.deterministic
        )

    def _keeps_schema(self, own: "CertifiedClassifier") -> bool:
        return self.regions is None or str(self.regions) == str(own._regions)

    def facts(self, classifier: "CertifiedClassifier") -> dict[str, str]:
        return {"Noise": str(classifier._regions)}

    def by_chance(self, classifier: "CertifiedClassifier") -> bool:
        from graphcert._noise.noise import is_certain

        smoothed = cast("Smoothed", classifier)
        return not (smoothed.deterministic and is_certain(smoothed.noise))


class _Verification(MethodChoice):
    name, adjective, is_the_model = "verification", "verified", True
    parameters = (
        "max_variants",
        "seconds",
        "batched",
        "unbatched",
        "edge_value",
        "no_shading",
        "regions",
    )
    keywords = ("limit", "seconds", "batched", "edge_values", "shading")

    def _made(self, found: Found, own: Any, regions: Any, classes: Any, *, aloud: bool) -> Any:
        return graphcert.Verified(found.model, regions, classes=classes)


class _Partition(MethodChoice):
    name, adjective, parameters = "partition", "partitioned", ("parts", "by", "regions")

    def _made(self, found: Found, own: Any, regions: Any, classes: Any, *, aloud: bool) -> Any:
        shape = {key: getattr(own, key) for key in ("parts", "by") if own is not None}
        shape |= {k: v for k, v in (("parts", self.parts), ("by", self.by)) if v is not None}
        made = graphcert.Partitioned(found.model, regions, classes=classes, **shape)
        if aloud and own is not None and (was := own._method) != made._method:
            note(f"{found.spec} has {was}. With {made._method}, it is another classifier.")
        return made

    def facts(self, classifier: Any) -> dict[str, str]:
        return {"Parts": str(classifier._method)}


CHOICES: dict[str, type[MethodChoice]] = {
    kind.name: kind for kind in (_Smoothing, _Verification, _Partition)
}


def choose_method(
    context: Context, found: Found, task: "Task", budgets: "Sequence[Quotas]" = ()
) -> MethodChoice:
    """--method, or else the model's own. Refuses the options that mean nothing for it."""
    from graphcert._threats import support

    given, own = context.params, _own_method(found)
    if (asked := given["method"]) not in (None, *CHOICES):
        raise GraphCertError(f"--method cannot be {asked!r}. {choices(asked, CHOICES)}")
    regions = _named_regions(found, read_regions(given["regions"]), budgets)
    kind = CHOICES[asked] if asked else _usual_method(found, given["noise"], regions)
    if regions is not None and regions._threat.of_molecules and kind is not _Verification:
        use = support.SMOOTHING if kind.is_random else support.PARTITION["pairs"]
        support.require(use, task, regions._threat)
    if regions is None and not kind.is_random:
        regions = _of_features(found, budgets)
    name, whose = kind.name, "" if asked or kind.is_random else f", the method of {found.spec}"
    for parameter in (each for other in CHOICES.values() for each in other.parameters):
        if parameter not in kind.parameters and was_given(context, parameter):
            methods = [other.name for other in CHOICES.values() if parameter in other.parameters]
            raise GraphCertError(
                f"--{parameter.replace('_', '-')} means nothing for {name}{whose}. Leave it out, "
                f"or give --method {' or '.join(methods)}.{_INSTEAD.get(parameter, '')}"
            )
    if not kind.is_random:
        if not found.deterministic:
            raise GraphCertError(f"{found.spec} is random, and only smoothing can certify that.")
        splits = was_given(context, "per_class") or was_given(context, "groups")
        if was_given(context, "seed") and not (found.untrained or splits):
            raise GraphCertError(
                f"--seed means nothing for {name} with a trained model: nothing is random. "
                "Leave it out."
            )
    if own and own is not kind:
        note(f"{found.spec} was made for {own.name}. With {name}, its model is another classifier.")
    if kind.is_random:
        return _smoothing(found, task, given["noise"])
    return kind(regions, given["parts"], given["by"])


def method_to_train(
    found: Found, task: "Task", noise: str | None, regions: str | None, budget: "Quotas | None"
) -> MethodChoice:
    """A model is trained with noise to be smoothed, or for a budget to be verified."""
    from graphcert.models._robust.edit_training import ForEdits
    from graphcert.models._robust.for_budget import ForBudget

    named = _named_regions(found, read_regions(regions), [budget or {}])
    if noise is None and (_refuses_noise(found) or (budget is None and found.takes_molecules)):
        return _Verification(named)
    if budget is None:
        if regions is not None:
            raise GraphCertError("--regions goes with --budget. A noise brings its own regions.")
        return _smoothing(found, task, noise)
    if noise is not None:
        raise GraphCertError(
            "Give --budget to verify the model itself, or --noise to smooth it, but not both."
        )
    of_molecules = named is not None and named._threat.of_molecules
    if not isinstance(found.model, ForEdits if of_molecules else ForBudget):
        of_graphs = "Morgan or WL" if of_molecules else "WL or Additive"
        kind, able = type(found.model).__name__, "Neighbours" if task.shares_graph else of_graphs
        raise GraphCertError(f"{kind} cannot be trained for a budget. Use --model {able}.")
    return _Verification(named)


def method_to_attack(
    found: Found, task: "Task", noise: str | None, classes: str | None, budgets: "Sequence[Quotas]"
) -> MethodChoice:
    """Without a run: the one that `certify` would take."""
    regions = _named_regions(found, None if noise is None else read_noise(noise), budgets)
    if regions is not None and regions._threat.of_molecules:
        return _Verification(regions)
    if (kind := _usual_method(found, noise)).is_random:
        return _smoothing(found, task, noise)
    if noise is not None or classes is not None:
        raise GraphCertError(
            f"{found.spec} brings its own regions and classes. Leave --noise and --classes out."
        )
    return kind()


def classifier_of_run(
    run: "Run", found: Found, dataset: "Dataset", noise: str | None, classes: str | None
) -> "CertifiedClassifier":
    """The one that the run certified, around the model of --model."""
    from graphcert._attacks.plan import regions_of

    method, regions, own = run._method, regions_of(run), found.classifier
    # The run's own regions serve, unless the model brings rules that a file cannot hold.
    if own and str(own._regions) == str(regions) and not os.path.exists(found.spec):  # noqa: PTH110
        regions = own._regions
    is_unchanged = noise is None and classes is None
    if is_unchanged and own and (about := own._description()) and about == method.classifier():
        return own
    about = method.classifier() or {}
    regions = regions if noise is None else read_noise(noise)
    choice = CHOICES[method.name](regions, about.get("parts"), about.get("by"))
    return choice.classifier(found, dataset, classes)


def smoothed_to_tune(
    found: Found, task: "Task", dataset: "Dataset", classes: str | None
) -> "Smoothed":
    """Its noise is only where the search starts."""
    own = _own_method(found)
    if own and not own.is_random:
        note(
            f"{found.spec} is a classifier without noise. Tuning smooths its model, making another."
        )
    noise = None if own and own.is_random else read_noise(task.default_noise)
    return cast("Smoothed", _Smoothing(noise).classifier(found, dataset, classes))


def _own_method(found: Found) -> type[MethodChoice] | None:
    return None if found.classifier is None else CHOICES[found.classifier._method_name]


def _named_regions(
    found: Found, given: "Noise | None", budgets: "Sequence[Quotas]"
) -> "Noise | None":
    """A budget of edits needs no file, unless the classifier has such regions of its own."""
    from graphcert._threats.molecules.threat import names_edits

    own = found.classifier and found.classifier._regions._threat
    if given is not None or (own and (own.of_molecules or "edits" in own.keys)):
        return given
    is_of_edits = found.takes_molecules or any(map(names_edits, budgets))
    return graphcert.Noise([graphcert.MoleculeEdits()]) if is_of_edits else None


def _of_features(found: Found, budgets: "Sequence[Quotas]") -> "Noise | None":
    """Without noise, a budget of features needs no file either."""
    keys = (key.strip() for budget in budgets for joined in budget for key in joined.split("+"))
    if found.classifier or not any(key.partition(".")[0] == "features" for key in keys):
        return None
    return graphcert.Noise([graphcert.Region("all", delete=0.5), graphcert.FeatureRegion()])


def _usual_method(
    found: Found, noise: str | None, regions: "Noise | None" = None
) -> type[MethodChoice]:
    """A model that was trained for a budget is not smoothed unasked."""
    from graphcert.models._robust.for_budget import ForBudget

    if regions is not None and regions._threat.of_molecules:
        return _Verification
    is_robust = isinstance(found.model, ForBudget) and found.model.is_incremental()
    is_robust |= _refuses_noise(found)
    return _own_method(found) or (_Verification if is_robust and noise is None else _Smoothing)


def _refuses_noise(found: Found) -> bool:
    from graphcert.models._nodes.neighbours import Neighbours

    return isinstance(found.model, Neighbours)


def _smoothing(found: Found, task: "Task", noise: str | None) -> MethodChoice:
    keeps_its_own = noise is None and (own := _own_method(found)) and own.is_random
    return _Smoothing(None if keeps_its_own else noise_or_default(noise, task))


def noise_or_default(text: str | None, task: "Task") -> "Noise":
    if text is None:
        note(f"No --noise given: using {task.default_noise}.")
    return read_noise(task.default_noise if text is None else text)


def read_noise(text: str) -> "Noise":
    if "=" not in text or text.lower().endswith(".toml"):
        if not os.path.exists(text):  # noqa: PTH110 (Path raises on a long name)
            raise GraphCertError(f"There is no noise file {text}. {_FORMS}")
        return graphcert.Noise.load(text)
    items = [[part.strip().lower() for part in item.split("=")] for item in text.split(",")]
    try:
        chances: dict[str, Any] = {key: float(value) for key, value in items}
        pairs, features = (
            {name: chances[start + name] for name in _CHANCES if start + name in chances}
            for start in ("", "features.")
        )
        drops = [chances[key] for key in chances if key == "nodes.drop"]
        if len(pairs) + len(features) + len(drops) < len(items):
            raise ValueError
    except ValueError:
        raise GraphCertError(f"{text!r} is not a noise. {_FORMS}") from None
    regions = list(graphcert.Noise.uniform(**pairs).regions if pairs else ())
    if features:
        regions.append(graphcert.FeatureRegion(**features))
    return graphcert.Noise(regions + [graphcert.NodeRegion("nodes", drop=drop) for drop in drops])


def read_regions(path: str | None) -> "Noise | None":
    return None if path is None else graphcert.Noise.load(path)


def read_edge_values(rows: Sequence[str] | None) -> list[list[float]] | None:
    try:
        return [[float(cell) for cell in row.split(",")] for row in rows] if rows else None
    except ValueError:
        raise GraphCertError(
            f"--edge-value takes the numbers of one edge's features, as in 0,1,0; got {rows}."
        ) from None
