"""The --noise option."""

from pathlib import Path

import graphcert
from graphcert._cli.options import DEFAULT_NOISE
from graphcert._cli.output import note
from graphcert._errors import GraphCertError

_FORMS = "Write flip=0.05, or add=0.002,delete=0.6, or the path of a TOML file."


def read_noise(text: str | None) -> "graphcert.Noise":
    if text is None:
        note(f"No --noise given: using {DEFAULT_NOISE}.")
        text = DEFAULT_NOISE
    if "=" not in text or text.lower().endswith(".toml"):
        if not Path(text).exists():
            raise GraphCertError(f"There is no noise file {text}. {_FORMS}")
        return graphcert.Noise.load(text)
    items = [[part.strip().lower() for part in item.split("=")] for item in text.split(",")]
    try:
        chances = {key: float(value) for key, value in items}
        if len(chances) < len(items) or not chances.keys() <= {"flip", "add", "delete"}:
            raise ValueError
    except ValueError:
        raise GraphCertError(f"{text!r} is not a noise. {_FORMS}") from None
    return graphcert.Noise.uniform(**chances)
