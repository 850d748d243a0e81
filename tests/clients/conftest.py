"""Runs the binary named by $SKILLROUTE on a copy of the starter library."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

STARTER = Path(__file__).parents[2] / "skills"


@pytest.fixture(scope="session")
def skills(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return shutil.copytree(STARTER, tmp_path_factory.mktemp("library") / "skills")


@pytest.fixture(scope="session")
def command(skills: Path) -> list[str]:
    index = skills.with_name("index")
    return [os.environ["SKILLROUTE"], "--skills", str(skills), "--index", str(index)]


@contextmanager
def serving(command: list[str], *flags: str) -> Iterator[str]:
    line = [*command, "serve", "--listen", "127.0.0.1:0", *flags]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            yield next(said for said in server.stderr if "listening on" in said).split()[-1]
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.fixture(scope="session")
def url(command: list[str]) -> Iterator[str]:
    with serving(command) as address:
        yield address


@pytest.fixture(scope="session")
def token() -> str:
    return "sesame"


@pytest.fixture(scope="session")
def guarded_url(command: list[str], token: str) -> Iterator[str]:
    with serving(command, "--token", token) as address:
        yield address
