import os

import pytest

from tests.support import tools
from tests.support.repos import run


@pytest.fixture
def use(monkeypatch):
    """`use(spec)` puts a pinned manager first on PATH."""

    def put_on_path(spec):
        folder = tools.python_tool(spec) if "==" in spec else tools.npm_tool(spec)
        tools.certificates_for_all(monkeypatch)
        if "yarn" in spec:
            registry = run("npm", "config", "get", "registry").stdout.strip().rstrip("/")
            monkeypatch.setenv(
                "YARN_REGISTRY" if spec.startswith("yarn@") else "YARN_NPM_REGISTRY_SERVER", registry
            )
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    return put_on_path
