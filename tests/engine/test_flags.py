import json
import re

import pytest

from hajer.cli.eval import command
from hajer.engine import flags, pin
from hajer.errors import HajerError
from projects import ROOT, case


def test_every_flag_of_the_pinned_engine_is_accounted_for(hajer, engine_cache):
    shown = hajer("eval", "--engine-help").stdout.partition("Hajer refuses")[0]
    listed = {
        flag for line in re.findall(r"^  (-\S.*?)(?: [<\[]|  )", shown, re.MULTILINE) for flag in line.split(", ")
    }
    own = {name for option in command.params for name in option.opts + option.secondary_opts} | {"-h", "--help"}
    assert listed - own == flags.KNOWN


@pytest.mark.parametrize(
    ("given", "own", "engine"),
    [
        ("-c a b --upload -j4", "-c a -c b --upload", "-j 4"),
        ("--var=a=--suite --suite x", "--suite x", "--var a=--suite"),
        ("--description --upload -recho b --no-table", "", "--description --upload -r echo b"),
        ("--suite=-j --safe-mode --unknown", "--suite -j --unknown", "--safe-mode"),
    ],
)
def test_a_flags_value_is_never_taken_for_a_flag(given, own, engine):
    assert flags.split_arguments(given.split(), {"-c", "--suite"}) == (own.split(), engine.split())


@pytest.mark.parametrize(
    "given",
    [
        *flags.REFUSED,
        "--resume=abc",
        "-o",
        "--filter-failing eval-abc",
        "-j 0",
        "-n x",
        "-o a.b",
        "--var x",
        "--delay x",
        "--env-file absent",
    ],
)
def test_what_cannot_work_is_refused_by_name(given):
    with pytest.raises(HajerError, match=re.split("[ =]", given)[0]):
        flags.split_arguments(given.split(), set())


def test_flags_that_are_passed_on_work(project):
    tests = [case(id, {"type": "contains", "value": "a"}, hajer=False) | {"description": id} for id in ("a", "b", "c")]
    project.suite(*tests, providers=["echo"], prompts=["{{q}}{{extra}}"])
    every = "--var extra=! --prompt-prefix < --prompt-suffix > --tag k=v --delay 1 --description said --safe-mode --no-write"
    run = project.run(*every.split(), "--filter-range", "0:2", "-o", "out.json", "--no-progress-bar")
    assert [result["output"] for result in run.results] == ["<a!>", "<b!>"]
    assert run.payload["config"]["description"] == "said"
    assert run.payload["warnings"] == ["[I_PARTIAL] tests were selected by --filter-range"]
    assert project.run("--filter-failing", "out.json").outcomes == {"b": "failed"}
    project.write("asserts.yaml", [{"type": "equals", "value": "x"}])
    project.write("outputs.json", ["x", "y"])
    (project.folder / "promptfooconfig.yaml").unlink()
    assert project.run("-a", "asserts.yaml", "--model-outputs", "outputs.json").outcomes == {
        "0-0": "passed",
        "1-0": "failed",
    }


def test_the_lockfiles_name_no_host_and_the_pin_is_exact():
    for file in (pin.PIN_FOLDER / "package-lock.json", ROOT / "package-lock.json"):
        assert '"resolved"' not in file.read_text()
    packages = json.loads((pin.PIN_FOLDER / "package-lock.json").read_text())["packages"]
    assert packages["node_modules/promptfoo"]["version"] == pin.version()
    assert all("integrity" in package for name, package in packages.items() if name and not package.get("inBundle"))
    for platform in ("darwin-arm64", "win32-x64", "linux-arm64"):
        assert f"node_modules/@esbuild/{platform}" in packages
