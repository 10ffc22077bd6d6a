"""The shape of the imports. import-linter checks the layers themselves."""

import tomllib
from pathlib import Path

import grimp
import networkx as nx


def test_no_module_imports_itself_through_others():
    # Imports inside functions count; those that only annotations need never run.
    found = grimp.build_graph("graphcert", exclude_type_checking_imports=True, cache_dir=None)
    imports = nx.DiGraph(
        (module, other)
        for module in found.modules
        for other in found.find_modules_directly_imported_by(module)
    )
    assert imports.has_edge("graphcert._results.evaluation", "graphcert._report.page")
    assert [part for part in nx.strongly_connected_components(imports) if len(part) > 1] == []


def test_each_exception_to_the_layers_is_named():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    (contract,) = project["tool"]["importlinter"]["contracts"]
    assert contract["exhaustive"]
    assert [line for line in contract["ignored_imports"] if "*" in line] == []
