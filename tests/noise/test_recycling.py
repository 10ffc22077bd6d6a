"""Recycled memory never lies under two arrays at once."""

import pickle

import numpy as np

from graphcert import Noise, Smoothed
from graphcert._noise import recycling
from tests.builders import random_graph


def test_a_buffer_returns_only_when_its_last_view_is_gone():
    pool, shape = recycling.Pool(), (4, 1 << 18)
    with pool.in_use():
        view = recycling.empty(shape, np.uint64)[0][:5].view(np.uint8)
        address, other = view.ctypes.data, recycling.empty(shape, np.uint64)
        assert not np.shares_memory(view, other)
        del view
        assert pickle.loads(pickle.dumps(pool))._idle == [] and len(pool._idle) == 1
        assert recycling.empty(shape, np.uint64).ctypes.data == address
    assert recycling.empty(shape, np.uint64).flags.owndata


def test_a_model_may_keep_its_samples(monkeypatch):
    def seen(fewest):
        monkeypatch.setattr(recycling, "_FEWEST_BYTES", fewest)
        kept, calls = [], iter(range(999))

        def model(samples):
            if len(samples) == 256 and next(calls) % 2:
                kept.append(samples)
            return np.diff(samples.offsets) % 2

        smoothed = Smoothed(model, Noise.uniform(add=0.001, delete=0.3))
        smoothed.certify(random_graph(30, y=0), samples=2048, seed=0, workers=1)
        return [samples._digest() for samples in kept]

    assert seen(1) == seen(1 << 40) != []
