"""runs, show, coverage, compare, report and merge, as real processes on stored payloads."""

import json
import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from factories import make_span
from hajer.payload.read import read_payload
from hajer.project.started import note_start
from hajer.settings import load_settings
from review_cases import HOSTILE, assert_inert, calling, detail, hostile_run, keep, rows, run_of, save, shard

MANIFEST = """\
version: 1
suites: [{id: orders, path: orders.yaml}, {id: billing, path: billing.yaml}]
obligations:
  - {id: obl_a, title: First, workflow: wf_orders}
  - {id: obl_b, title: Second, workflow: wf_orders}
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "hajer.yaml").write_text(MANIFEST)
    (tmp_path / "orders.yaml").touch()
    (tmp_path / "billing.yaml").touch()
    return tmp_path


@pytest.fixture
def kept(tmp_path):
    def store(run, hour=10, project=tmp_path):
        run.payload["createdAt"] = f"2027-01-02T{hour}:00:00.000Z"
        return keep(Path(os.environ["HAJER_CACHE_DIR"]), project, run)

    return store


def printed(done, exit_code=0):
    assert done.returncode == exit_code, done.stderr
    return json.loads(done.stdout)


def refused(done):
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr
    return done.stderr


def test_runs_lists_this_projects_newest_first(hajer, kept, tmp_path):
    assert printed(hajer("runs", "--json")) == {"runs": []}
    old, new = kept(run_of(rows("a", "P"))), kept(run_of(rows("a", "F"), status="aborted"), 11)
    other = kept(run_of(rows("a", "P")), 12, tmp_path / "other")
    assert [run["runId"] for run in printed(hajer("runs", "--json"))["runs"]] == [new, old]
    assert [line.split()[0] for line in hajer("runs", "--all").stdout.splitlines()] == ["RUN", other, new, old]
    assert hajer("runs").stdout.splitlines()[2].split()[3:] == ["orders", "passed", "1/1"]


def test_the_default_is_the_latest_run_of_each_current_suite_of_this_project(hajer, kept, project):
    kept(run_of(rows("a", "F", obligationIds=["obl_a"])))
    kept(run_of(rows("a", "F", obligationIds=["obl_a"])), 13, project / "other")
    kept(run_of(rows("a", "P", obligationIds=["obl_b"]), suiteId="retired"), 12)
    latest = [
        kept(run_of(rows("b", "P"), suiteId="billing")),
        kept(run_of(rows("a", "P", obligationIds=["obl_a"])), 11),
    ]
    (project / "sub").mkdir()
    coverage = printed(hajer("coverage", "--json", cwd=project / "sub"))
    assert coverage["runs"] == latest
    assert [(one["id"], one["status"]) for one in coverage["obligations"]] == [
        ("obl_a", "verified"),
        ("obl_b", "untested"),
    ]
    assert coverage["partial"] is False


def test_show_explains_a_result_from_a_copy_of_its_payload(hajer, kept, tmp_path):
    keys = calling("track", arguments='{"order": "A-1"}')
    root = make_span("workflow wf_orders", startTime=1000, endTime=1030)
    keys["spans"][0] |= {"parentSpanId": root["spanId"], "startTime": 1010, "endTime": 1014, "status": "error"}
    keys["spans"][0]["attributes"] |= {"error.type": "KeyError", "error.message": "A-1"}
    keys["spans"].append(root)
    run = run_of(
        rows("late", "F", **keys) + rows("fine", "P"), details=[detail(tmp_path.resolve() / "s.yaml", 4, q="Hi")] * 2
    )
    run_id = kept(run)
    shown = hajer("show", save(tmp_path / "copy.json", run), "--test", "late").stdout
    assert [" ".join(line.split()) for line in shown.splitlines()[3:]] == [
        "FAILED late",
        "at s.yaml:4",
        "provider file://provider.py",
        "workflow wf_orders",
        'vars {"q": "Hi"}',
        "took 12 ms",
        "assertions",
        'fail contains: Expected output to contain "shipped"',
        "output",
        "| Your order has shipped.",
        "trace: 2 spans",
        "+0 ms 30 ms workflow wf_orders",
        "+10 ms 4 ms execute_tool track",
        'arguments: {"order": "A-1"}',
        'result: did {"order": "A-1"}',
        "error: KeyError: A-1",
    ]
    [result] = printed(hajer("show", run_id, "--test", "late", "--json"))["runs"][0]["results"]
    assert (result["line"], [span["depth"] for span in result["spans"]]) == (4, [0, 1])
    assert "the closest: late" in refused(hajer("show", "--test", "lat"))


@pytest.mark.parametrize(("bar", "exit_code"), [("50", 0), ("50.1", 1), ("101", 2), ("nan", 2)])
def test_coverage_exits_1_under_the_bar(hajer, project, bar, exit_code):
    path = save(project / "run.json", run_of(rows("a", "P", obligationIds=["obl_a"])))
    done = hajer("coverage", path, "--fail-under", bar, "--allow-partial")
    assert done.returncode == exit_code
    assert ("partial (billing: not run)" in done.stdout) == (exit_code < 2)


@pytest.mark.parametrize(
    ("keys", "exit_code"),
    [
        ({}, 0),
        ({"status": "aborted"}, 1),
        ({"filters": {"workflowId": "wf_orders", "obligationIds": []}}, 1),
        ({"warnings": ["[I_PARTIAL] tests were selected by --failed"]}, 1),
        ({"warnings": ["[I_SHARD] 1/2 of 4 tests, selection ab"]}, 1),
        ({"warnings": ["[I_SHARD] 1/1 of 4 tests, selection ab"]}, 0),
        ({"suiteId": "other"}, 1),
    ],
)
def test_a_partial_answer_meets_no_bar(hajer, project, keys, exit_code):
    save(project / "runs" / "orders.json", run_of(rows("a", "P", obligationIds=["obl_a", "obl_b"]), **keys))
    save(project / "runs" / "billing.json", run_of(rows("b", "P"), suiteId="billing"))
    done = hajer("coverage", "runs", "--fail-under", "50")
    assert (done.returncode, "--allow-partial" in done.stderr) == (exit_code, bool(exit_code))


def test_the_run_of_a_deleted_config_verifies_nothing(hajer, kept, project):
    config = {"path": "scratch.yaml", "description": None, "providerIds": []}
    kept(run_of(rows("a", "P", obligationIds=["obl_a"]), suiteId=None, config=config))
    kept(run_of(rows("b", "P")))
    assert printed(hajer("coverage", "--json"))["verified"] == 0
    (project / "scratch.yaml").touch()
    assert printed(hajer("coverage", "--json"))["verified"] == 1


def test_coverage_is_listed_but_not_gated_without_a_manifest(hajer, tmp_path):
    path = save(tmp_path / "run.json", run_of(rows("a", "P", obligationIds=["obl_a"])))
    assert "verified  obl_a  1 test" in hajer("coverage", path).stdout
    assert "no hajer.yaml" in refused(hajer("coverage", path, "--fail-under", "100"))


def test_compare_exits_1_on_a_regression_and_says_why(hajer, kept):
    base = kept(run_of(rows("a", "P", **calling("get_refund_status")), runId="evalrun_" + "b" * 32))
    head = kept(run_of(rows("a", "F")), 11)
    done = hajer("compare", "bbb")
    assert done.returncode == 1
    assert "regressed  a: passed → failed" in done.stdout
    assert "no longer calls get_refund_status" in done.stdout
    assert [(one["testCaseId"], one["change"]) for one in printed(hajer("compare", head, base, "--json"))["tests"]] == [
        ("a", "fixed")
    ]


def test_compare_shows_noise_and_states_its_test(hajer, tmp_path):
    paths = [save(tmp_path / f"{letters}.json", run_of(rows("a", letters), repeat=5)) for letters in ("PPPPP", "PPPPF")]
    done = hajer("compare", *paths)
    assert done.returncode == 0
    assert "noise      a: 5/5 → 4/5 (p = 0.5)" in done.stdout
    assert "Fisher exact test" in done.stdout


def test_merge_writes_a_file_for_one_suite_and_a_folder_for_several(hajer, tmp_path):
    for suite in ("orders", "../billing"):
        for number in (1, 2):
            # --payload-out makes a folder of such a name when there are several suites.
            save(
                tmp_path / "in" / f"{number}.json" / f"{suite[-6:]}.json",
                shard(number, 2, rows(f"t{number}", "F"), suiteId=suite),
            )
    assert len(printed(hajer("merge", "in", "-o", "out", "--json"))["runs"]) == 2
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["_._billing.json", "orders.json"]
    shards = ["in/2.json/orders.json", "in/1.json/orders.json"]
    assert hajer("merge", *shards, "-o", "one.json").returncode == 0
    assert read_payload(tmp_path / "one.json") == read_payload(tmp_path / "out" / "orders.json")
    assert "repeated" in refused(hajer("merge", *shards, shards[0], "-o", "bad.json"))
    assert "missing shard 1/2" in refused(hajer("merge", shards[0], "-o", "bad.json"))
    assert "being read" in refused(hajer("merge", *shards, "-o", shards[0]))
    assert not (tmp_path / "bad.json").exists()


@pytest.mark.parametrize(("name", "start"), [("r.md", "## Hajer"), ("r.xml", "<?xml"), ("r.html", "<!doctype html")])
def test_a_report_takes_its_format_from_its_path(hajer, tmp_path, name, start):
    base, head = (save(tmp_path / f"{letter}.json", run_of(rows("a", letter))) for letter in "PF")
    assert hajer("report", head, "--baseline", base, "-o", f"new/{name}").returncode == 0
    text = (tmp_path / "new" / name).read_text(encoding="utf-8")
    assert text.lower().startswith(start.lower())
    assert "regressed" in text.lower()


def test_a_report_never_replaces_the_payload_it_reads(hajer, tmp_path):
    path = save(tmp_path / "run.json", run_of(rows("a", "P")))
    assert "being read" in refused(hajer("report", path, "-o", "run.json"))
    assert read_payload(path)["status"] == "passed"


READERS = [
    "show {}",
    "coverage {}",
    "compare {} {}",
    "report {} --format markdown -o -",
    "report {} --format junit -o -",
]


@pytest.mark.parametrize("command", [*READERS, "runs", "runs --json", "show --json", "coverage --json"])
def test_hostile_text_stays_plain(hajer, kept, command):
    base, head = kept(hostile_run("P")), kept(hostile_run(), 11)
    done = hajer(*command.format(*[base, head][-command.count("{}") :]).split())
    assert (done.stderr, "script" in done.stdout) == ("", True)
    assert_inert(done.stdout)
    if command == "show --json":
        assert json.loads(done.stdout)["runs"][0]["results"][0]["output"] == HOSTILE


@pytest.mark.parametrize("command", READERS)
def test_a_trimmed_payload_works_and_a_damaged_one_is_named(hajer, tmp_path, command):
    path = save(tmp_path / "run.json", run_of(rows("a", "F", **calling("track") | {"spans": [], "output": None})))
    arguments = command.format("run.json", "run.json").split()
    done = hajer(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    assert "track" in done.stdout or command.startswith("compare")
    path.write_bytes(path.read_bytes()[:-20])
    assert "run.json is not a readable Hajer payload" in refused(hajer(*arguments))


def test_a_run_that_cannot_be_found_is_a_clear_error(hajer, kept):
    assert "run `hajer eval`" in refused(hajer("show"))
    kept(run_of(rows("a", "P")))
    assert "RUN is empty" in refused(hajer("compare", ""))
    assert "neither a file, a folder nor a kept run" in refused(hajer("coverage", "nothing.json"))


def test_totals_come_from_the_results_whatever_the_payload_claims(hajer, tmp_path):
    run = run_of(rows("a", "P") + rows("b", "P"))
    run.payload["results"][1]["outcome"] = "failed"
    report = hajer("report", save(tmp_path / "run.json", run), "--format", "markdown", "-o", "-").stdout
    assert report.splitlines()[0] == "## Hajer: failed: 1/2 passed, 1 failed, 0 errored"


def test_no_older_run_stands_in_for_one_that_left_no_results(hajer, kept, project):
    def start(suite, hour, folder=project):
        at = datetime.fromisoformat(f"2027-01-02T{hour}:00Z").timestamp()
        note_start(load_settings(), folder.resolve(), suite, f"evalrun_{hour:f>32}", at)

    old = kept(run_of(rows("a", "P")), 11)
    start("orders", 10)
    start("retired", 12)
    start("orders", 13, project / "other")
    assert printed(hajer("coverage", "--json"))["runs"] == [old]
    start("orders.yaml", 14)
    for command in (["coverage"], ["show"], ["compare", old], ["report", "-o", "-"]):
        assert "f14 of suite orders.yaml has no readable results" in refused(hajer(*command))
    assert hajer("show", old).returncode == 0


@pytest.mark.parametrize("module", ["signal", "click", "hajer.cli.compare"])
def test_ctrl_c_while_the_command_loads_is_quiet(module):
    program = f"""
import _signal, _thread, runpy, sys
_signal.signal(_signal.SIGINT, _signal.default_int_handler)  # A background job inherits it ignored.
class Finder:
    def find_spec(name, *_):
        if name == {module!r}:
            _thread.interrupt_main()
sys.meta_path.insert(0, Finder)
runpy.run_module("hajer", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", program, "compare", "x"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
