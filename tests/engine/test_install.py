"""Installing for real, then breaking the install."""

import functools
import hashlib
import http.server
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import threading
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import filelock
import pytest

from hajer.engine import node, pin
from hajer.engine.download import archive_name
from hajer.engine.install import engine_home, ensure_engine, installed_engine
from hajer.engine.processes import Deadline
from hajer.errors import InstallError
from hajer.files import JS_FOLDER
from hajer.settings import Settings, load_settings
from projects import CANCELS, ENGINE_CACHE, ROOT, Project, case, wait_until
from scripted_platform import reply, scripted_platform

SQL = case("t", {"type": "is-sql"}, hajer=False, q="SELECT a FROM b")


@pytest.fixture
def real_node(installed_engines):
    return installed_engine(Settings(cache_dir=str(ENGINE_CACHE))).node


@pytest.fixture
def node_22():
    program = ROOT / ".tools" / "node22" / "env" / "bin" / "node"
    assert program.exists(), "run scripts/setup-dev"
    return program


@pytest.fixture
def own_engine(installed_engines, tmp_path):
    """A project whose cache has a copy of the engine that may be damaged. Files are linked, so replace them."""
    home = engine_home(load_settings())
    shutil.copytree(installed_engines / home.name, home, symlinks=True, copy_function=os.link)
    project = Project(tmp_path / "project")
    project.suite(SQL, providers=["echo"])
    yield project, installed_engine(load_settings())
    shutil.rmtree(home)


def replace(file, content):
    file.unlink()
    file.write_bytes(content)


def test_with_npm_10_a_killed_install_then_two_at_once_leave_one_working_engine(tmp_path, node_22):
    npm, path = node.find_npm(node_22)
    assert subprocess.check_output([npm, "--version"], env=os.environ | {"PATH": path}).startswith(b"10.")
    project, home = Project(tmp_path / "project"), engine_home(load_settings())
    project.suite(SQL, providers=["echo"])
    environment = {"PATH": path, "npm_config_prefer_offline": "true"}
    killed = project.start(env=environment)
    wait_until(lambda: list(home.glob("packages-*/node_modules")), seconds=120)
    killed.kill()
    killed.communicate()
    assert installed_engine(load_settings()) is None
    runs = [project.finish(process) for process in [project.start(env=environment) for _ in range(2)]]
    assert [run.outcomes for run in runs] == [{"t": "passed"}] * 2
    assert sorted("installing promptfoo" in run.err for run in runs) == [False, True]
    assert sorted("waiting for another install" in run.err for run in runs) == [False, True]
    assert installed_engine(load_settings()).node == node_22.resolve()
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture(params=["node_22", "real_node"])
def failed_install(request, tmp_path, monkeypatch):
    """Installs a pin of packages that are not in npm's cache, and returns the error."""
    monkeypatch.setenv("HAJER_EVAL_NODE", str(request.getfixturevalue(request.param)))
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
    monkeypatch.setenv("npm_config_fetch_retries", "0")
    monkeypatch.setenv("npm_config_color", "always")
    monkeypatch.setenv("npm_config_noproxy", "127.0.0.1")
    pin.version(), pin.lockfile_digest()  # Cached now, so that other tests never see the pin below.
    monkeypatch.setattr(pin, "PIN_FOLDER", tmp_path)

    def install(registry, wanted, locked):
        monkeypatch.setenv("npm_config_registry", registry.replace("//", "//ann:hunter2@"))
        manifest = {"dependencies": dict.fromkeys(wanted, "1.0.0")}
        packages = {"": manifest} | {f"node_modules/{name}": {"version": "1.0.0"} for name in locked}
        (tmp_path / "package.json").write_text(json.dumps(manifest))
        (tmp_path / "package-lock.json").write_text(json.dumps({"lockfileVersion": 3, "packages": packages}))
        with pytest.raises(InstallError) as caught:
            ensure_engine(load_settings(), lambda _: None)
        assert "hunter2" not in str(caught.value)
        return str(caught.value)

    return install


def test_a_refused_lockfile_shows_what_is_missing_and_no_usage_text(failed_install):
    packument = json.dumps({"name": "absent", "versions": {"1.0.0": {"name": "absent", "version": "1.0.0"}}})
    with scripted_platform(reply(200, packument.encode())) as registry:
        message = failed_install(registry.url, ["absent"], [])
    assert "Missing: absent@1.0.0 from lock file" in message
    assert not re.search("Usage|--install-strategy|npm help", message)


def test_a_registry_that_is_down_is_shown_as_the_cause(failed_install):
    # With more packages than it has connections, npm 10 blames itself.
    names = [f"package-{number}" for number in range(40)]
    message = failed_install("http://127.0.0.1:9", names, names)
    assert re.search(r"127\.0\.0\.1:9/.*ECONNREFUSED", message)
    assert "error with npm itself" not in message


def test_the_longest_path_fits_windows_for_a_user_name_of_36_characters(installed_engines):
    # The longest that Windows makes of an account's name and its domain's.
    cache = PureWindowsPath("C:/Users", f"{'u' * 20}.{'d' * 15}", ".cache", "hajer")
    home = engine_home(Settings(cache_dir=str(ENGINE_CACHE)))
    lengths = [
        len(str(cache / os.path.relpath(parent, ENGINE_CACHE))) + 1 + max(map(len, ["8-dot-3.name", *files]))
        for parent, _, files in os.walk(home)  # A folder must have room for a short name even when it is empty.
    ]
    assert len(lengths) > 1000
    assert max(lengths) <= 259


@pytest.mark.parametrize("variable", ["HAJER_EVAL_NODE", "PATH"])
def test_on_windows_a_node_that_is_there_is_used_without_nodeenv(node_22, tmp_path, monkeypatch, variable):
    monkeypatch.setattr(node, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setenv("HAJER_EVAL_NODE_MIRROR", "http://127.0.0.1:9")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv(variable, str(node_22.parent if variable == "PATH" else node_22))
    assert node.build_environment(tmp_path, load_settings(), Deadline(60), lambda _: None).samefile(node_22)
    assert list(tmp_path.iterdir()) == []


def test_a_truncated_bundle_repairs_itself_also_in_a_cache_behind_a_link(own_engine, tmp_path):
    project, engine = own_engine
    replace(engine.bundle / "main.mjs", b"")
    (tmp_path / "link").symlink_to(load_settings().cache_dir)
    run = project.run(env={"HAJER_CACHE_DIR": str(tmp_path / "link")})
    assert (run.outcomes, "tuning" in run.err, "installing" in run.err) == ({"t": "passed"}, True, False)


def test_damage_to_a_package_that_loads_lazily_is_repaired_and_never_a_verdict(own_engine):
    project, engine = own_engine
    (engine.bundle.parent / "node_modules" / "node-sql-parser" / "index.js").unlink()
    run = project.run(env={"npm_config_prefer_offline": "true"})
    assert (run.code, run.outcomes) == (0, {"t": "passed"})
    assert "damaged" in run.err
    assert len(list(Path(load_settings().cache_dir).glob("runs/*"))) == 1


def rebuild(engine, out, change):
    for file in engine.bundle.parent.glob("node_modules/promptfoo/dist/src/*.js"):
        if (changed := change(text := file.read_text())) != text:
            replace(file, changed.encode())
    build = [engine.node, JS_FOLDER / "bundle/build.mjs", engine.bundle.parent, out]
    return subprocess.run(build, capture_output=True, text=True)


def test_a_pin_that_breaks_an_adaptation_fails_the_build_by_its_name(own_engine, tmp_path):
    done = rebuild(own_engine[1], tmp_path, lambda text: text.replace("loadTraceData", "readTraceData"))
    assert done.returncode == 1
    assert done.stderr.startswith('the adaptation "grading" fits 0 places')
    assert done.stderr.count("\n") == 1


def test_every_adaptation_fits_the_pin(own_engine, tmp_path):
    done = rebuild(own_engine[1], tmp_path, str)
    assert (done.returncode, done.stderr) == (0, "")


def test_other_whitespace_and_aliases_fit_and_what_only_buys_speed_may_be_left_out(own_engine, tmp_path):
    def change(text):
        text = text.replace("\n\t", "\n ").replace("loadTraceData", "loadTraceData$7").replace("const ", "const  ")
        return text.replace("skipDefaultConfigLoading", "skips")

    project, engine = own_engine
    done = rebuild(engine, tmp_path, change)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        0,
        "left out, at some cost in speed: lazy-database",
    )
    shutil.rmtree(engine.bundle)
    project.provider("threading.Timer(0.1, cancel_order).start()", setup="import threading")
    project.suite(case("t", CANCELS))
    assert project.run().outcomes == {"t": "passed"}


def test_the_install_keeps_to_its_time_limit_also_while_waiting(hajer, real_node):
    environment = {"HAJER_EVAL_NODE": str(real_node), "HAJER_EVAL_INSTALL_TIMEOUT_S": "1"}
    slow = hajer("eval", "--install-only", env=environment)
    with filelock.FileLock(engine_home(load_settings()) / "install.lock"):
        blocked = hajer("eval", "--install-only", env=environment)
    for done in (slow, blocked):
        assert done.returncode == 4
        assert "raise HAJER_EVAL_INSTALL_TIMEOUT_S" in done.stderr
    assert not list(engine_home(load_settings()).glob("packages*"))


@pytest.mark.parametrize(("script", "words"), [("echo v20.1.0", "is Node 20.1.0"), ("exit 1", "not a Node that runs")])
def test_a_chosen_node_that_will_not_do_is_exit_3(hajer, tmp_path, script, words):
    (program := tmp_path / "node").write_text(f"#!/bin/sh\n{script}")
    program.chmod(0o755)
    done = hajer("eval", "--install-only", env={"HAJER_EVAL_NODE": str(program)})
    assert done.returncode == 3
    assert words in done.stderr


class Mirror(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, real_node, monkeypatch):
    """Serves a release whose `node` starts the real one. No usable Node is on PATH."""
    name = archive_name(node.PINNED)
    archive = tmp_path / "mirror" / f"v{node.PINNED}" / name
    archive.parent.mkdir(parents=True)
    program = f'#!/bin/sh\nexec "{real_node}" "$@"\n'.encode()
    with tarfile.open(archive, "w:gz") as tar:
        entry = tarfile.TarInfo(f"{name.removesuffix('.tar.gz')}/bin/node")
        entry.size, entry.mode = len(program), 0o755
        tar.addfile(entry, io.BytesIO(program))
    archive.with_name("SHASUMS256.txt").write_text(
        f"{'0' * 64}  other\n{hashlib.sha256(archive.read_bytes()).hexdigest()}  {name}\n"
    )
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Mirror, directory=tmp_path / "mirror")
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HAJER_EVAL_NODE_MIRROR", f"http://user:hunter2@127.0.0.1:{server.server_port}")
        yield archive
        server.shutdown()


def fetch_node(tmp_path):
    (folder := tmp_path / "a folder").mkdir()
    (folder / "tox.ini").write_text("[nodeenv]\nwith_npm = True\nprebuilt = False\n")
    return node.build_environment(folder, load_settings(), Deadline(60), lambda _: None)


def test_node_is_downloaded_from_a_mirror_and_installed_by_nodeenv(mirror, tmp_path):
    program = fetch_node(tmp_path)
    assert program == tmp_path / "a folder" / "env" / "bin" / "node"
    assert node.node_version(program) >= node.OLDEST


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda archive: archive.write_bytes(archive.read_bytes()[:-20]), "does not match its checksum"),
        (lambda archive: archive.write_bytes(b"\0" + archive.read_bytes()[1:]), "does not match its checksum"),
        (lambda archive: archive.unlink(), "HTTP 404"),
        (lambda archive: archive.with_name("SHASUMS256.txt").write_text("<html>"), "does not list"),
    ],
    ids=["truncated", "altered", "missing", "not listed"],
)
def test_a_bad_download_is_never_installed(mirror, tmp_path, spoil, words):
    spoil(mirror)
    with pytest.raises(InstallError, match=words) as caught:
        fetch_node(tmp_path)
    assert "hunter2" not in str(caught.value)
    assert not (tmp_path / "a folder" / "env").exists()
