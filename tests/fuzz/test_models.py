from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

from graphcert import GraphCertError, Noise, Verified, load_defence, models
from graphcert._graphs.node_set import NodeSet
from graphcert._noise.molecules import Molecules
from graphcert._noise.samples import unperturbed
from graphcert.models import _saving
from graphcert.models._nodes.encoding import NodeEncoding
from graphcert.models._nodes.floor import EdgeBlindHead
from graphcert.models._nodes.known import KnownClasses
from graphcert.models._nodes.neighbours_head import NeighboursHead, Rule
from tests.builders import communities, random_graph
from tests.fuzz.harness import each_of
from tests.fuzz.model_files import mutated_model
from tests.fuzz.mutations import one_of
from tests.models.test_gaps import accounts, with_gaps_in_class_1

FIXTURES = Path(__file__).parents[1] / "fixtures"
NOISE = Noise.uniform(add=0.1, delete=0.3)
GRAPH = random_graph(6, 0.5)
WITH_FEATURES = communities(15)
WITH_GAPS = accounts(6), with_gaps_in_class_1()[1]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """By their kind. Those of graphs with node features are in no fixture."""
    folder = tmp_path_factory.mktemp("models")
    train = [communities(6 + i, seed=i, y=i % 3) for i in range(6)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("graphcert.models._floor.candidates._TREES", 3)
        models.EdgeBlind().fit(train).save(folder / "edge-blind.safetensors")
    # Training a network would import much more of torch.
    header, state = _saving.unpack(FIXTURES / "v1/models/gcn.safetensors")
    ones = np.ones(WITH_FEATURES.node_features.shape[1], np.float32)
    state |= {"mean": ones, "scale": ones, "labels": state["labels"][:0]}
    state["weight.0"] = np.outer(state["bias.0"], ones)
    (folder / "gcn.safetensors").write_bytes(_saving.pack(header, state))
    neighbours().save(folder / "neighbours.safetensors")
    found = {"kernels": [], "networks": [], "for a budget": [], "of nodes": []}
    for path in sorted([*FIXTURES.rglob("*.safetensors"), *folder.iterdir()]):
        if "own" not in _saving.unpack(path)[0]:  # A user's model needs its code.
            found[kind_of(models.load(path))].append(path)
    return found


def neighbours():
    """With a rule and known classes, which training on so few nodes would not choose."""
    nodes, every = WITH_FEATURES.nodes, np.arange(15)
    encoding = NodeEncoding.of(nodes)
    floor = EdgeBlindHead(encoding, [(np.eye(encoding.width, 3), np.zeros(3))], 2, 0.5)
    rule = Rule(0.3, 0.8, 2, True, np.full(3, 0.3), np.array([np.eye(3)] * 2))
    head = NeighboursHead(floor, rule, KnownClasses.of(nodes, every[:6], every[:6] % 3))
    return models.Neighbours().with_head(head, NodeSet(WITH_FEATURES, every), ("a", "b", "c"))


def kind_of(model):
    if model._node_head is not None:
        return "of nodes"
    if isinstance(model, models.GCN | models.GIN):
        return "networks"
    is_robust = isinstance(model, models.Additive | models.EdgeBlind) or "places" in model._state()
    return "for a budget" if is_robust else "kernels"


def score(model, graph):
    given = unperturbed(graph), NOISE.sample(graph, 70, seed=0)
    for samples in [Molecules(["CCO", "C"])] if model.takes_molecules else given:
        scores = np.asarray(model(samples))
        assert (len(scores), scores.shape[-1]) == (len(samples), model._outputs())


def verify(model):
    """Its shortcuts are other compiled code than its scores."""
    try:
        if isinstance(model, models.Neighbours):
            Verified(model).certify_nodes(WITH_FEATURES, [0, 7], budget=2, workers=1)
        else:
            Verified(model).certify([GRAPH], budget=1, workers=1)
    except GraphCertError as error:
        assert "The model raised" not in str(error)
        raise


def use(path):
    model = models.load(path)
    each_of(
        lambda: score(model, GRAPH),
        lambda: score(model, WITH_FEATURES),
        *(partial(score, model, graph) for graph in WITH_GAPS),
        lambda: model.predict([GRAPH]),
        lambda: verify(model),
        lambda: str(load_defence(path)).encode(),
        model.content_digest,
    )


def test_the_valid_models_give_scores(files):
    for path in (path for paths in files.values() for path in paths):
        model = models.load(path)
        each_of(*(partial(score, model, graph) for graph in (GRAPH, WITH_FEATURES, *WITH_GAPS)))


@pytest.mark.parametrize("kind", ["kernels", "networks", "for a budget", "of nodes"])
def test_stored_models(fuzz, files, kind, tmp_path):
    @st.composite
    def contents(draw):
        return draw(mutated_model(one_of(draw, files[kind])))

    def read(content):
        (tmp_path / "model").unlink(missing_ok=True)
        (tmp_path / "model").write_bytes(content)
        use(tmp_path / "model")

    fuzz(contents(), read, examples=60)
