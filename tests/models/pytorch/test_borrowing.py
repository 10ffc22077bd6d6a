"""A user's module is recognised again, and is shared safely by calls that overlap."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch_geometric import nn

from graphcert import Smoothed, models
from tests.models.pytorch.modules import NOISE, Net, graph, scores

SIGN = 1.0


def signed(output):
    return SIGN * output


class Scaled(Net):
    scale = 1.0

    def forward(self, data):
        return signed(self.scale * super().forward(data))


class Rescaled(Scaled):
    scale = 2.0


class Stretch:
    def __init__(self, factor):
        self.factor = factor

    def apply(self, data):
        return data.update({"x": data.x * self.factor})


class OwnConv(nn.GraphConv):
    def message(self, x_j):
        return 2 * x_j


def test_the_fingerprint_follows_all_that_forward_reaches(monkeypatch):
    module, found = Rescaled(), []

    def note(**options):
        found.append(models.PyG(module, **options).content_digest())

    note()
    monkeypatch.setitem(globals(), "SIGN", -1.0)
    note()
    monkeypatch.setattr(Rescaled, "scale", 3.0)
    note()
    module.head.register_forward_hook(lambda layer, given, output: -output)
    note()
    module._private = [1]
    note()
    note(transform=Stretch(1).apply)
    note(transform=Stretch(2).apply)
    assert len(set(found)) == len(found)


def varied_models():
    nn.GraphConv(3, 8)  # Its first use rewrites the class that OwnConv inherits from.
    torch.manual_seed(0)
    hooked = Rescaled(nn.GATConv(3, 8))
    hooked.register_forward_hook(lambda layer, given, output: -output)
    steps = [(nn.GCNConv(3, 2), "x, edge_index -> x"), (nn.global_add_pool, "x, batch -> x")]
    scripted = Net(head=torch.jit.script(torch.nn.Sequential(torch.nn.Linear(8, 2))))
    modules = [hooked, Net(OwnConv(3, 8)), nn.Sequential("x, edge_index, batch", steps), scripted]
    return [models.PyG(module, batch_size=4) for module in modules]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_fingerprint_is_the_same_after_a_run_and_in_another_process():
    adapters = varied_models()
    before = [adapter.content_digest() for adapter in adapters]
    for adapter in adapters:
        scores(adapter, NOISE.sample(graph(), 4))
    assert [adapter.content_digest() for adapter in adapters] == before
    code = f"from {__name__} import *; print(*(m.content_digest() for m in varied_models()))"
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[3],
        env={**os.environ, "PYTHONHASHSEED": "7"},
        text=True,
    )
    assert printed.split() == before


def test_the_last_of_overlapping_calls_restores_the_module():
    module, probes = Net(), [NOISE.sample(graph(), 4)]
    first, second = (models.PyG(module).prepared_to_vote(probes, None) for _ in range(2))
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert not module.training
    assert module.training


def test_threads_may_predict_with_one_module():
    def body(m, data):
        assert not m.training
        return m.read(m.hidden(data), data)

    module = Net(body=body)
    smoothed = Smoothed(module, NOISE)

    def certify(_):
        run = smoothed.certify(graph(), samples=100, seed=0, workers=1)
        return run.settings.model, run[0].prediction, *smoothed.predict(graph(), seed=0, workers=1)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(certify, range(12))) == {certify(0)}
    assert module.training and "forward" not in vars(module.conv)
