"""The harness must notice what it is there to find."""

import json
import sys

import pytest

from graphcert import GraphCertError
from tests.fuzz.harness import read_or_refused, try_inputs
from tests.fuzz.mutations import mutated_json


def test_a_refusal_passes_and_another_error_does_not():
    with read_or_refused() as refusals:
        raise GraphCertError("No.")
    assert list(map(str, refusals)) == ["No."]
    with pytest.raises(KeyError), read_or_refused():
        raise KeyError


def test_an_endless_loop_is_stopped():
    with pytest.raises(AssertionError, match="CPU time"), read_or_refused(cpu_seconds=0.05):
        while True:
            pass


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps memory")
def test_running_out_of_memory_is_no_refusal():
    with pytest.raises(AssertionError, match="memory"), read_or_refused(megabytes=16):
        try:
            bytes(2**30)
        except MemoryError:
            raise GraphCertError("Too large.") from None
    assert len(bytes(2**30)) == 2**30


def test_a_careless_parser_is_found_out():
    def careless(content):
        try:
            document = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise GraphCertError("Not JSON.") from error
        assert isinstance(document, dict) and isinstance(document.get("n"), int)

    with pytest.raises(AssertionError):
        try_inputs(mutated_json(b'{"n": 1}'), careless, examples=50, seconds=0)
