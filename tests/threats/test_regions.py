import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcert import Graph, GraphCertError, Noise, Region, pairs
from graphcert._threats import toml
from graphcert._threats.pairs.layout import Layout
from tests.builders import all_pairs, random_graph

LABEL, TEAM = [0, 1, 2, 0, 1, 0, 2], list("xxyyzzw")
LISTED = [(0, 3), (4, 1), (2, 2), (9, 1)]
# Each rule, with what it means for an ordered pair.
LEAVES = [
    (pairs.within(label=[0, 2]), lambda u, v: LABEL[u] != 1 and LABEL[v] != 1),
    (pairs.within(id=range(4), team="x"), lambda u, v: max(u, v) < 2),
    (pairs.between({"label": 1}, {"team": "y"}), lambda u, v: LABEL[u] == 1 and TEAM[v] == "y"),
    (pairs.touching(team=["z", "w"]), lambda u, v: max(u, v) > 3),
    (pairs.same("label"), lambda u, v: LABEL[u] == LABEL[v]),
    (pairs.same("team"), lambda u, v: TEAM[u] == TEAM[v]),
    (pairs.listed(LISTED), lambda u, v: (u, v) in LISTED),
    (pairs.rest(), lambda u, v: True),
]
rules = st.recursive(
    st.sampled_from(LEAVES).map(
        lambda r: (r[0], lambda u, v, directed: r[1](u, v) or (not directed and r[1](v, u)))
    ),
    lambda inner: (
        inner.map(lambda r: (~r[0], lambda *p: not r[1](*p)))
        | st.builds(lambda a, b: (a[0] & b[0], lambda *p: a[1](*p) and b[1](*p)), inner, inner)
        | st.builds(lambda a, b: (a[0] | b[0], lambda *p: a[1](*p) or b[1](*p)), inner, inner)
    ),
    max_leaves=4,
)


def members(rule, graph):
    """The rule's pairs, as the sampler sees them."""
    flipped = Noise([Region("r", rule, flip=1)]).sample(graph, 1, seed=0).edges
    return set(map(tuple, flipped.tolist())) ^ set(map(tuple, graph.edges.tolist()))


@given(st.lists(rules, min_size=1, max_size=3), st.booleans())
def test_a_pair_goes_to_the_first_rule_that_holds(chosen, directed):
    graph = random_graph(7, directed=directed).replace(node_labels=LABEL, node_attrs={"team": TEAM})
    regions = [Region(f"r{i}", rule, flip=0.1) for i, (rule, _) in enumerate(chosen)]
    sizes = [0] * (2 * len(chosen) + 2)
    for u, v in all_pairs(7, directed):
        holds = [meaning(u, v, directed) for _, meaning in chosen] + [True]
        sizes[2 * holds.index(True) + ([u, v] in graph.edges.tolist())] += 1
    assert Layout(regions, graph).sizes(graph) == tuple(sizes)
    rule, meaning = chosen[0]
    assert members(rule, graph) == {p for p in all_pairs(7, directed) if meaning(*p, directed)}
    assert toml.loads(toml.dumps(regions)) == regions


def test_where_sees_node_data_only():
    graph = Graph(4, [(0, 1)], node_attrs={"x": [0.0, 1.0, 1.5, 9.0]})
    near = pairs.where(lambda nodes, u, v: abs(nodes["x"][u] - nodes["x"][v]) <= 1)
    assert members(near, graph) == {(0, 1), (1, 2)}
    with pytest.raises(GraphCertError, match="a boolean per pair"):
        members(pairs.where(lambda nodes, u, v: True), graph)


def test_anchored_rules():
    graph = Graph(5, [(0, 1), (1, 2), (0, 2), (2, 3), (4, 4)])
    assert members(pairs.existing_edges(), graph) == {(0, 1), (1, 2), (0, 2), (2, 3)}
    assert members(pairs.ring_edges(), graph) == {(0, 1), (1, 2), (0, 2)}
    assert members(pairs.anchored(lambda g: g.edges[:1]), graph) == {(0, 1)}
    assert members(pairs.anchored(lambda g, u, v: u + v == g.num_edges), graph) == {(0, 4), (1, 3)}
    arcs = Graph(4, [(0, 1), (1, 0), (1, 2), (2, 3), (1, 3)], directed=True)
    assert members(pairs.ring_edges(), arcs) == {(0, 1), (1, 0)}
    assert Noise([Region("r", pairs.rest() & ~pairs.ring_edges())]).anchored
    assert not Noise([Region("r", pairs.listed([(0, 1)]))]).anchored


@pytest.mark.parametrize("directed", [False, True])
def test_blocks_cover_each_pair_of_values(directed):
    noise = Noise.blocks("label", ["C", "H"], add=0.1, delete={("H", "C"): 0.5})
    assert [(r.name, r.add, r.delete) for r in noise.regions] == [
        ("C-C", 0.1, 0),
        ("C-H", 0.1, 0.5),
        ("H-H", 0.1, 0),
    ]
    graph = Graph(5, [], directed=directed, node_labels=list("CCHHO"))
    pair_counts = np.array(Layout(noise.regions, graph).sizes(graph)[::2])
    assert pair_counts.tolist() == [n * (1 + directed) for n in (1, 4, 1, 4)]


def test_a_saved_noise_is_the_same_noise(tmp_path):
    noise = Noise(
        [
            Region("skeleton", pairs.within(**{"odd key": ['"C"\n', 3]}), delete=0.1 + 0.2),
            Region("rings", pairs.ring_edges() | pairs.existing_edges(), flip=1e-300),
            Region("other", add=0.002, delete=0.3),
        ]
    )
    noise.save(tmp_path / "noise.toml")
    assert Noise.load(tmp_path / "noise.toml") == noise
    with pytest.raises(GraphCertError, match="Python function"):
        Noise([Region("r", ~pairs.where(print))]).save(tmp_path / "noise.toml")
    assert Noise.load(tmp_path / "noise.toml") == noise


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[region]]\nname = 'a'\nflip = 2", "from 0 to 1"),
        ("[[region]]\nname = 'a'\ndelet = 0.2", "Did you mean 'delete'"),
        ("[[region]]\nname = 'a'\nbetween = [{label = 1}]", "Write between"),
        ("[[region]]\nflip = 0.1", "no name"),
        ("[[regions]]\nname = 'a'", "not 'regions'"),
        ("[[region]\n", "line 1"),
        ("version = 3", "Upgrade"),
    ],
)
def test_a_bad_noise_file_is_named_with_its_fault(tmp_path, text, cause):
    (tmp_path / "noise.toml").write_text(text)
    with pytest.raises(GraphCertError, match=f"noise.toml.*{cause}"):
        Noise.load(tmp_path / "noise.toml")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Region("a", flip=-0.1), "from 0 to 1"),
        (lambda: Region("a", add=float("nan")), "from 0 to 1"),
        (lambda: Region("a", flip=0.1, add=0.1), "flip alone"),
        (lambda: Region("any"), "reserved"),
        (lambda: Region("a.b"), "letters, digits"),
        (lambda: Region("a", 0.1), "needs a rule"),
        (lambda: Noise([Region("a"), Region("a")]), "own name"),
        (lambda: Noise([]), "one or more"),
        (lambda: pairs.rest() and pairs.rest(), "not with and"),
        (lambda: Noise.blocks("label", [0, 1], flip=[[0, 0.1], [0.2, 0]]), "symmetric"),
        (lambda: members(pairs.within(lable=0), random_graph(3)), "Did you mean 'label'"),
        (lambda: Noise.uniform(flip=0.1).worst_case(0.9, {"al": 1}), "Did you mean 'all'"),
        (lambda: Noise.uniform(flip=0.1).worst_case(0.9, 1.5), "whole number"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(GraphCertError, match=cause):
        make()
