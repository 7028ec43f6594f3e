"""Installed as a user would, outside the checkout."""

import shutil
import subprocess
import sys
import venv

import pytest

from projects import EXAMPLE, ROOT, Finished


def snapshot(folder):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".[a-fh-z]*", ".git", "node_modules", "__pycache__"))
    for arguments in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm m"):
        subprocess.run(["git", *arguments.split()], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_the_example_from_a_venv_that_is_not_activated(tmp_path, engine_cache, source):
    checkout, home = snapshot(tmp_path / "checkout"), tmp_path / "a folder with spaces"
    if source == "wheel":
        # Through the sdist, as a release is built.
        subprocess.run([sys.executable, "-m", "build", "--no-isolation", checkout], check=True, capture_output=True)
        requirement = f"{next(checkout.glob('dist/*.whl'))}[evals]"
    else:
        requirement = f"hajer[evals] @ git+{checkout.as_uri()}"
    venv.create(home / "venv", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "venv/bin/python"]
    subprocess.run([*pip, "install", "-qq", "--no-compile", requirement], check=True)
    shutil.rmtree(checkout)

    def run(*arguments, cwd):
        done = subprocess.run([home / "venv/bin/hajer", *arguments], cwd=cwd, capture_output=True, text=True)
        return Finished(done.returncode, done.stdout, done.stderr)

    example = shutil.copytree(EXAMPLE, home / "orders")
    result = run("eval", cwd=example)
    assert (result.code, result.err, result.payload["stats"]["passed"]) == (0, "", 5)
    assert run("report", "--format", "html", "-o", "report.html", cwd=example).code == 0
    assert run("init", cwd=home / "venv").code == 0
    assert '".[server]"' in run("server", "run", cwd=example).err
