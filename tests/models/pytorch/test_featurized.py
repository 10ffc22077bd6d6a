"""A module on `from_smiles`, verified against edits beside its owner's own loop."""

import json

import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.data import Batch
from torch_geometric.utils import from_smiles

from graphcert import GraphCertError, MoleculeEdits, Verified, models
from tests.molecules import plain
from tests.molecules.world import ONE, molecules, write

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
SOME = ["OC(=O)[C@@H](N)C", "c1ccoc1", "C", "C[N+](C)(C)C.[Cl-]", "ClC(Cl)Cl"]


class GINE(torch.nn.Module):
    def __init__(self, outputs=2):
        super().__init__()
        torch.manual_seed(0)
        self.conv = nn.GINEConv(nn.MLP([9, 16, 16], dropout=0.5), edge_dim=3)
        self.head = torch.nn.Linear(16, outputs)

    def forward(self, x, edge_index, edge_attr, batch):
        x = self.conv(x.float(), edge_index, edge_attr.float())
        return self.head(nn.global_mean_pool(x, batch))


def own(module, smiles):
    with torch.no_grad():
        each = (Batch.from_data_list([from_smiles(one)]) for one in smiles)
        return torch.cat(
            [module.eval()(b.x, b.edge_index, b.edge_attr, b.batch) for b in each]
        ).numpy()


@pytest.mark.parametrize("batched", [None, False])
def test_classes_are_the_modules_own(batched, tmp_path):
    graphs, module = molecules(tmp_path, SOME), GINE()
    scores = own(module, [graph.smiles for graph in graphs])
    module.head.bias.data[1] -= np.diff(scores).min() + 0.01
    verified = Verified(models.PyG(module.train(), featurize=from_smiles))
    run = verified.certify(graphs, budget=ONE, batched=batched, workers=1)
    assert (
        module.training and not run.anchored and ("assuming" in repr(run[0])) == (batched is None)
    )
    assert verified.predict(graphs) == own(module, [g.smiles for g in graphs]).argmax(1).tolist()
    assert {certificate.check(ONE).verdict for certificate in run} == {"proven", "broken"}
    for graph, certificate in zip(graphs, run, strict=True):
        answers, check = own(module, plain.variants(graph.smiles)).argmax(1), certificate.check(ONE)
        assert bool(check) == (answers == certificate.prediction).all()
        if not check:
            (after,) = own(module, [check.counterexample.smiles])
            assert after.argmax() != certificate.prediction and check.scores[1] == (*after,)


def test_the_ends_of_a_value_are_the_modules_own_to_the_last_bit(tmp_path):
    graphs, module = molecules(tmp_path, SOME[:3]), GINE(1)
    verified = Verified(models.PyG(module, featurize=from_smiles))
    for graph, certificate in zip(graphs, verified.certify_values(graphs, budget=ONE), strict=True):
        values = own(module, [graph.smiles, *plain.variants(graph.smiles)])
        assert certificate.interval(ONE) == (values.min(), values.max())
    (check,) = (c.check(ONE) for c in verified.certify(graphs[:1], budget=ONE))
    assert check.verdict == "proven" or len(check.scores[0]) == 1


@pytest.mark.filterwarnings("error:.*anchored")
def test_data_from_smiles_needs_its_function(tmp_path):
    graphs = [from_smiles(smiles) for smiles in SOME[:2]]
    with pytest.raises(GraphCertError, match="featurize="):
        Verified(GINE(), [MoleculeEdits()]).certify(graphs, budget=ONE)
    verified = Verified(models.PyG(GINE(), featurize=from_smiles))
    assert verified.predict(graphs) == verified.predict(molecules(tmp_path, SOME[:2]))
    assert not verified.certify(graphs[1], budget={"edits.swap": 1}).anchored


def test_scores_that_numpy_lacks_a_type_for_are_refused(tmp_path):
    model = models.Molecular(lambda given: torch.zeros((len(given), 2), dtype=torch.bfloat16))
    with pytest.raises(GraphCertError, match=r"BFloat16.*as float32"):
        Verified(model).predict(molecules(tmp_path, SOME[:1]))


def test_another_function_makes_another_model(tmp_path):
    graphs, out = molecules(tmp_path, SOME[:1]), tmp_path / "run"
    Verified(models.PyG(GINE(), featurize=from_smiles)).certify(graphs, budget=ONE, out=out)
    other = models.PyG(GINE(), featurize=lambda smiles: from_smiles(smiles, kekulize=True))
    with pytest.raises(GraphCertError, match="These differ: the model"):
        Verified(other).certify(graphs, budget=ONE, out=out)


def test_the_command_takes_featurize(cli, tmp_path):
    (tmp_path / "own.py").write_text(f"from {__name__} import GINE\nmodule = GINE()\n")
    words = [
        "--model",
        f"{tmp_path}/own.py:module",
        "--featurize",
        "torch_geometric.utils:from_smiles",
    ]
    document = json.loads(cli("certify", write(tmp_path / "m.csv", SOME[:2]), *words, "--json").out)
    assert document["budget"] == "edits=1" and "featurized" in document["model"]
