import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("torch_geometric")


@pytest.fixture(autouse=True)
def seeded_weights():
    torch.manual_seed(0)
