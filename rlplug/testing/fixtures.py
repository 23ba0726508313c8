"""For pytest. Put `pytest_plugins = ["rlplug.testing.fixtures"]` into your conftest.py."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from rlplug.registry.registry import Registry
from rlplug.testing.isolation import isolated_registry


@pytest.fixture
def rlplug_registry(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Registry]:
    """A registry for this test alone. Runs go to a temporary folder."""
    monkeypatch.chdir(tmp_path)
    with isolated_registry() as registry:
        yield registry
