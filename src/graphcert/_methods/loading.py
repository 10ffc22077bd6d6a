"""A saved classifier, read from its file."""

from graphcert._errors import GraphCertError
from graphcert._methods.defence import AnyClassifier, Defence
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification.verified import Verified
from graphcert._noise.noise import Noise
from graphcert._results.journal import Record
from graphcert._results.storage import values
from graphcert._results.storage.model_file import damaged, refuse_unless_certified
from graphcert._results.storage.own_model import OwnModel, with_code
from graphcert._types import ModelLike, PathLike
from graphcert.models import _saving
from graphcert.models._adapters.users_model import as_model
from graphcert.models._classifier import checked_classes
from graphcert.models._model import Model

_NOISELESS: dict[str, type[Verified | Partitioned]] = {
    kind._method_name: kind for kind in (Verified, Partitioned)
}


def load_defence(path: PathLike, *, model: ModelLike | None = None) -> Defence:
    """Read any saved classifier, ready to predict and to certify.

    The file is safetensors with a checksum, so loading runs no code from it. A built-in model is in
    the file. For a model of your own, give its code again as `model`.

    Args:
        path: What a classifier's or a defence's `save` wrote, or the `model.safetensors` of a
            stored run. A built-in that was saved alone is smoothed if it was trained under noise,
            and otherwise verified.
        model: The code of a model of your own. A module or a subclass of a built-in may be
            untrained, since a copy of it gets the saved weights. A run's file holds no weights, so
            for that give the trained model. If `defend` chose the floor, the file holds that
            built-in and takes no `model`.

    Returns:
        A `Defence`. Its budget is the one that was defended or last verified, and otherwise one
        flip or edit.

    Raises:
        GraphCertError: If the file is damaged or was edited; if `model` is missing, not needed, or
            not the saved one; if the file's noise had rules that are Python functions; or if it
            lies in a run's folder and is not that run's classifier.

    Warns:
        GraphCertWarning: If `model` has other code or values, but cannot be told from the saved one
            by its answers.

    ## What the file holds of your own model

    - For every model: the regions, noise or parts, the classes, the schema and the budget. It also
      has the model's name, a digest of its code and values, and its answers on up to 48 made-up
      graphs or 16 well-known molecules.
    - For a module: the state dict, the threshold, and the options of `models.PyG` that are not
      functions.
    - For a subclass of a built-in: what it learnt.
    - For `models.Molecular`: `smiles` and the threshold, so its function alone will do as `model`.

    Keep a scikit-learn estimator or a GraKeL kernel in its own format, and give its adapter as
    `model`.

    The file holds none of your graphs, node ids, features or attribute values, unless a module has
    them in its state dict. The schema has the names of attributes and columns. The made-up graphs
    take from your data up to three node counts, the rounded number of edges per node, and up to 16
    node labels and rows of edge features. Each of those values occurs in at least five graphs, or
    twenty times in a single one.

    ## How your model is recognised

    - It is loaded if it has the same digest, and answers the made-up graphs alike.
    - It is refused if it answers them otherwise or fails on them, or if it has other shapes, number
      types or another threshold.
    - With another digest and the same scores, it is loaded with a warning. So few graphs cannot
      show that two models are the same.
    - With another digest it is refused if the saved model gave only labels, fewer than eight
      distinct scores, or no answer, as when it looks up node ids.
    - A random model (`deterministic=False`) is not asked. Another digest gives a warning, or a
      refusal if a run's file left the weights out.
    """
    saved = _saving.read(path)
    defence = defence_from(saved, path, model)
    if saved.lacks_noise:
        raise GraphCertError(
            f"{path} is a smoothed classifier's model, whose noise has rules that are Python "
            "functions. Use Smoothed(models.load(path), noise)."
        )
    refuse_unless_certified(path, saved)
    return defence


def defence_from(saved: _saving.Saved, path: PathLike, code: ModelLike | None = None) -> Defence:
    own = None
    if isinstance(saved.model, _saving.Absent):
        if code is None:
            raise saved.model.refusal(path)
        own = with_code(saved.model, as_model(code), path)
    elif code is not None:
        raise GraphCertError(
            f"{path} holds the built-in {saved.model!r}, which needs no code. Leave model= "
            "(--code) out."
        )
    try:
        return _defence_from(saved, own)
    except values.MALFORMED as error:
        raise damaged(path, error) from error


def classifier_for(model: Model, noise: Noise | None, about: Record | None) -> AnyClassifier:
    """`about` is the `Method.classifier` of one without noise."""
    if about is None:
        return Verified(model) if noise is None else Smoothed(model, noise)
    if (kind := _NOISELESS.get(values.typed(about, "method", str))) is None:
        raise ValueError(f"there is no method {about['method']!r}")
    return kind._from_description(model, about)


def _defence_from(saved: _saving.Saved, own: OwnModel | None) -> Defence:
    model, about = saved.model if own is None else own.model, saved.defence
    classifier = classifier_for(model, saved.noise, saved.classifier)
    if own is not None:
        classifier._named_classes, classifier._probes = (
            checked_classes(own.classes, model),
            own.probes,
        )
        if isinstance(classifier, Smoothed):
            classifier.deterministic = own.deterministic
    classifier._adopt(saved.model._schema)
    if about is None:
        return Defence(classifier, {classifier._regions._threat.main_key: 1})
    return Defence._from_record(classifier, about)
