"""Turns --method and its options into a classifier. No other part of a command knows the proofs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from typer import Context

import graphcert
from graphcert._cli.model import Found
from graphcert._cli.options import was_given
from graphcert._cli.output import note
from graphcert._errors import GraphCertError, choices

if TYPE_CHECKING:
    from graphcert import Dataset, Noise, Run
    from graphcert._methods.base import BaseClassifier
    from graphcert._tasks.task import Task

_SMOOTHING, _VERIFICATION, _PARTITION = "smoothing", "verification", "partition"
_ADJECTIVES = {_SMOOTHING: "smoothed", _VERIFICATION: "verified", _PARTITION: "partitioned"}
# The options of `certify` and `predict` that each takes.
_OPTIONS = {
    _SMOOTHING: ("samples", "alpha", "until", "seed"),
    _VERIFICATION: ("limit", "batched", "edge_values"),
    _PARTITION: (),
}
# The commands' parameters that only some methods have, and what stands for them in the others.
_METHODS_OF = {
    **dict.fromkeys(("noise", "samples", "alpha", "until"), (_SMOOTHING,)),
    **dict.fromkeys(("max_variants", "batched", "unbatched", "edge_value"), (_VERIFICATION,)),
    **dict.fromkeys(("parts", "by"), (_PARTITION,)),
    "regions": (_VERIFICATION, _PARTITION),
}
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
class MethodChoice:
    """A method with its options. What they leave open is as in the classifier of --model."""

    name: str
    # The noise, or the regions of a method that has none.
    regions: "Noise | None" = None
    parts: int | None = None
    by: str | None = None

    @property
    def adjective(self) -> str:
        return _ADJECTIVES[self.name]

    @property
    def is_random(self) -> bool:
        """Whether it draws samples, and so has a seed and an alpha."""
        return self.name == _SMOOTHING

    @property
    def is_the_model(self) -> bool:
        """Whether its classifier answers as the undefended model does."""
        return self.name == _VERIFICATION

    def options(self, **given: Any) -> dict[str, Any]:
        """Those that its classifier takes, and that have a value."""
        return {key: given[key] for key in _OPTIONS[self.name] if given.get(key) is not None}

    def is_that_of(self, found: Found) -> bool:
        """Whether budgets mean what they do for the classifier that --model names."""
        return _own_method(found) == self.name and self.regions is None

    def classifier(
        self, found: Found, dataset: "Dataset | None" = None, classes: str | None = None
    ) -> "BaseClassifier":
        """Without the data, it only serves to check the options."""
        own = found.classifier if _own_method(found) == self.name else None
        if own is not None and self == MethodChoice(self.name) and classes is None:
            return own
        named = None if dataset is None else found.classes(dataset, classes)
        regions = own._regions if own is not None and self.regions is None else self.regions
        keeps_schema = self.regions is None
        made: BaseClassifier
        if self.name == _SMOOTHING:
            assert regions is not None
            made = graphcert.Smoothed(
                found.model, regions, classes=named, deterministic=found.deterministic
            )
            keeps_schema = own is not None and str(regions) == str(own._regions)
        elif self.name == _VERIFICATION:
            made = graphcert.Verified(found.model, regions, classes=named)
        else:
            shape = {key: getattr(own, key) for key in ("parts", "by") if own is not None}
            shape |= {k: v for k, v in (("parts", self.parts), ("by", self.by)) if v is not None}
            made = graphcert.Partitioned(found.model, regions, classes=named, **shape)
            was = own._method if isinstance(own, graphcert.Partitioned) else made._method
            if dataset is not None and was != made._method:
                note(f"{found.spec} has {was}. With {made._method}, it is another classifier.")
        if own is not None and keeps_schema:
            made._adopt(own._own_schema)
        return made

    def preview_attack(self, classifier: "BaseClassifier", samples: int, alpha: float) -> None:
        """Before any training: warn if no find could be confirmed."""
        from graphcert._attacks.targets.smoothed import warn_unless_enough_to_confirm

        if isinstance(classifier, graphcert.Smoothed):
            warn_unless_enough_to_confirm(classifier, samples, alpha)

    def facts(self, classifier: "BaseClassifier") -> dict[str, str]:
        """What tells the classifier from its model."""
        if isinstance(classifier, graphcert.Partitioned):
            return {"Parts": str(classifier._method)}
        return {"Noise": str(classifier._regions)} if self.is_random else {}


def choose_method(context: Context, found: Found, task: "Task") -> MethodChoice:
    """--method, or else the model's own. Refuses the options that mean nothing for it."""
    given, own = context.params, _own_method(found)
    if given["method"] not in (None, *_OPTIONS):
        wrong = given["method"]
        raise GraphCertError(f"--method cannot be {wrong!r}. {choices(wrong, _OPTIONS)}")
    name = given["method"] or _usual_method(found, given["noise"])
    whose = f", the method of {found.spec}" if not given["method"] and name != _SMOOTHING else ""
    for parameter, methods in _METHODS_OF.items():
        if name not in methods and was_given(context, parameter):
            raise GraphCertError(
                f"--{parameter.replace('_', '-')} means nothing for {name}{whose}. Leave it out, "
                f"or give --method {' or '.join(methods)}.{_INSTEAD.get(parameter, '')}"
            )
    if name != _SMOOTHING:
        if not found.deterministic:
            raise GraphCertError(f"{found.spec} is random, and only smoothing can certify that.")
        splits = was_given(context, "per_class") or was_given(context, "groups")
        if was_given(context, "seed") and not (found.untrained or splits):
            raise GraphCertError(
                f"--seed means nothing for {name} with a trained model: nothing is random. "
                "Leave it out."
            )
    if own not in (None, name):
        note(f"{found.spec} was made for {own}. With {name}, its model is another classifier.")
    if name == _SMOOTHING:
        return _smoothing(found, task, given["noise"])
    return MethodChoice(name, read_regions(given["regions"]), given["parts"], given["by"])


def method_to_train(
    found: Found, task: "Task", noise: str | None, regions: str | None, *, has_budget: bool
) -> MethodChoice:
    """A model is trained with noise to be smoothed, or for a budget to be verified."""
    from graphcert.models._robust.for_budget import ForBudget

    if not has_budget:
        if regions is not None:
            raise GraphCertError("--regions goes with --budget. A noise brings its own regions.")
        return _smoothing(found, task, noise)
    if noise is not None:
        raise GraphCertError(
            "Give --budget to verify the model itself, or --noise to smooth it, but not both."
        )
    if not isinstance(found.model, ForBudget):
        kind = type(found.model).__name__
        raise GraphCertError(f"{kind} cannot be trained for a budget. Use --model WL or Additive.")
    return MethodChoice(_VERIFICATION, read_regions(regions))


def method_to_attack(
    found: Found, task: "Task", noise: str | None, classes: str | None
) -> MethodChoice:
    """Without a run: the one that `certify` would take."""
    if (name := _usual_method(found, noise)) == _SMOOTHING:
        return _smoothing(found, task, noise)
    if noise is not None or classes is not None:
        raise GraphCertError(
            f"{found.spec} brings its own regions and classes. Leave --noise and --classes out."
        )
    return MethodChoice(name)


def classifier_of_run(
    run: "Run", found: Found, dataset: "Dataset", noise: str | None, classes: str | None
) -> "BaseClassifier":
    """The one that the run certified, around the model of --model."""
    from graphcert._attacks.plan import regions_of
    from graphcert._methods.noiseless import Noiseless

    method, regions, own = run._method, regions_of(run), found.classifier
    # The run's own regions serve, unless the model brings rules that a file cannot hold.
    if own and str(own._regions) == str(regions) and not os.path.exists(found.spec):  # noqa: PTH110
        regions = own._regions
    is_unchanged = noise is None and classes is None
    if is_unchanged and isinstance(own, Noiseless) and own._description() == method.classifier():
        return own
    shape = {key: getattr(method, key, None) for key in ("parts", "by")}
    choice = MethodChoice(method.name, regions if noise is None else read_noise(noise), **shape)
    return choice.classifier(found, dataset, classes)


def smoothed_to_tune(
    found: Found, task: "Task", dataset: "Dataset", classes: str | None
) -> "BaseClassifier":
    """Its noise is only where the search starts."""
    own = _own_method(found)
    if own not in (None, _SMOOTHING):
        note(
            f"{found.spec} is a classifier without noise. Tuning smooths its model, making another."
        )
    noise = None if own == _SMOOTHING else read_noise(task.default_noise)
    return MethodChoice(_SMOOTHING, noise).classifier(found, dataset, classes)


def _own_method(found: Found) -> str | None:
    return None if found.classifier is None else found.classifier._proof


def _usual_method(found: Found, noise: str | None) -> str:
    """A model that was trained for a budget is not smoothed unasked."""
    from graphcert.models._robust.for_budget import ForBudget

    is_robust = isinstance(found.model, ForBudget) and found.model.is_incremental()
    return _own_method(found) or (_VERIFICATION if is_robust and noise is None else _SMOOTHING)


def _smoothing(found: Found, task: "Task", noise: str | None) -> MethodChoice:
    if noise is None and _own_method(found) == _SMOOTHING:
        return MethodChoice(_SMOOTHING)
    return MethodChoice(_SMOOTHING, noise_or_default(noise, task))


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
