"""A seed gives what it gave. `cases.py` says how to see a difference, and how to pin a new one."""

import json

import pytest

from tests.pinned.cases import CASES, PINNED, digests, libraries

EXPECTED = json.loads(PINNED.read_text())


@pytest.mark.skipif(libraries() != EXPECTED["libraries"], reason="pinned with other libraries")
@pytest.mark.parametrize("name", CASES)
def test_votes_certificates_files_and_output_are_the_pinned_ones(name):
    assert digests(CASES[name]) == EXPECTED[name]
