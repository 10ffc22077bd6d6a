import pytest

torch = pytest.importorskip("torch")
nn = pytest.importorskip("torch_geometric.nn")

GENERAL_FORWARD = nn.Sequential.forward


@pytest.fixture(autouse=True)
def seeded_weights():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def unspoilt_sequential():
    """A `Sequential` that PyG can compile leaves its own `forward` on the class. One that it cannot
    compile, as in a test's module, would then run the other's layers."""
    nn.Sequential.forward = GENERAL_FORWARD
