"""The --noise option."""

import os
from typing import Any

import graphcert
from graphcert._cli.options import DEFAULT_NOISE
from graphcert._cli.output import note
from graphcert._errors import GraphCertError

_FORMS = (
    "Write flip=0.05, or add=0.002,delete=0.6, or the path of a TOML file. For node features, "
    "add features.add=0.01,features.delete=0.6; and for attacks on nodes, nodes.drop=0.8."
)
_COINS = ("flip", "add", "delete")


def read_noise(text: str | None, default: str = DEFAULT_NOISE) -> "graphcert.Noise":
    if text is None:
        note(f"No --noise given: using {default}.")
        text = default
    if "=" not in text or text.lower().endswith(".toml"):
        if not os.path.exists(text):  # noqa: PTH110 (Path raises on a long name)
            raise GraphCertError(f"There is no noise file {text}. {_FORMS}")
        return graphcert.Noise.load(text)
    items = [[part.strip().lower() for part in item.split("=")] for item in text.split(",")]
    try:
        chances: dict[str, Any] = {key: float(value) for key, value in items}
        pairs, features = (
            {coin: chances[start + coin] for coin in _COINS if start + coin in chances}
            for start in ("", "features.")
        )
        drops = [chances[key] for key in chances if key == "nodes.drop"]
        if len(pairs) + len(features) + len(drops) < len(items):
            raise ValueError
    except ValueError:
        raise GraphCertError(f"{text!r} is not a noise. {_FORMS}") from None
    regions = list(graphcert.Noise.uniform(**pairs).regions if pairs else ())
    regions += [graphcert.FeatureRegion(**features)] * bool(features)
    return graphcert.Noise(regions + [graphcert.NodeRegion("nodes", drop=drop) for drop in drops])
