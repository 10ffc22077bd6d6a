"""model.safetensors in a run's folder. Whoever loads it expects the certified classifier."""

from pathlib import Path

from graphcert._errors import GraphCertError, warn
from graphcert._noise.noise import Noise
from graphcert._results.fingerprints import model_fingerprint
from graphcert._results.storage.header import HEADER, MODEL, read_header
from graphcert._results.storage.values import encoded_noise
from graphcert._types import PathLike
from graphcert.models import _saving
from graphcert.models._model import Model


def model_file(model: Model, noise: Noise) -> bytes | None:
    """A built-in model, with the noise if a file can spell it; None for any other model."""
    if not _saving.is_built_in(model):
        return None
    try:
        return _saving.dumps(model, noise, needs_noise=True)
    except GraphCertError:  # A file cannot hold its classes.
        return None


def stray_model(folder: Path, noise: Noise, fingerprint: str | None) -> str | None:
    """What is wrong, if the folder holds a classifier that the run's certificates are not about."""
    path = folder / MODEL
    if not path.exists():
        return None
    model, bundled = _saving.read(path)
    if fingerprint not in (None, model_fingerprint(model)):
        return f"{path} is another model than the run's, and no certificate covers it."
    if bundled is None or encoded_noise(bundled) == encoded_noise(noise):
        return None
    return (
        f"{path} holds other noise ({bundled}) than the run ({noise}), and no certificate covers "
        "that classifier."
    )


def warn_unless_certified(path: PathLike) -> None:
    """For a model file that lies in a run's folder: it may have been saved there afterwards."""
    folder = Path(path).parent
    if Path(path).name == MODEL and (folder / HEADER).exists():
        try:
            header = read_header(folder)
        except GraphCertError:  # The model is whole all the same.
            return
        if stray := stray_model(folder, header.noise, header.settings.fingerprints.get("model")):
            warn(f"{stray} Deploy the run's model with load_run(folder).noise.")
