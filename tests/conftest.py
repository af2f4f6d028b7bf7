import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

# PyTorch imports Triton when it pleases, and that crashes a process in which ptoas loaded first.
with suppress(ImportError):
    import triton  # noqa: F401

# Jupyter and nbgrader start programs by name.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])


@pytest.fixture(scope="session")
def pristine_class(tmp_path_factory):
    from tilewise.cli import main

    root = tmp_path_factory.mktemp("pristine") / "kernels"
    assert main(["class", "new", str(root), "--chapters", "0", "1"]) == 0
    return root


@pytest.fixture
def root(pristine_class, tmp_path):
    """A new class with chapters 0 and 1, in a path with a space."""
    return shutil.copytree(pristine_class, tmp_path / "my class")
