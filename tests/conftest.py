import pytest

from platforms import skips
from support.packages import Environment


@pytest.fixture
def environment(tmp_path):
    """An empty virtual environment."""
    return Environment(tmp_path / "env")


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite tests/golden/expected")


def pytest_collection_modifyitems(items):
    skips.mark(items)
