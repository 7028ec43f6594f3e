"""`hajer eval` beside plain promptfoo, turn about, on the same suite and app."""

import json

from benchmarks.measure import Figure, turn_about
from benchmarks.suites import Bench, bench

_RULES = [
    {"tool": "cancel_order", "after": "find_order", "require": "prior.result.status != 'shipped'"},
    {"tool": "cancel_order", "after": "find_order", "require": "prior.args.order_id == args.order_id"},
    {"tool": "cancel_order", "atMost": 1},
    {"tool": "find_order", "when": "failed", "then": "cancel_order"},
]


def run() -> list[Figure]:
    figures = []
    for tests, target, rounds in ((3, 4.5, 5), (200, 5, 3)):
        with bench() as project:
            project.traced(tests)
            figures += [versus(project, f"{tests} traced tests", target, rounds), _at_its_best(project, tests)]
    with bench() as project:
        project.traced(40, waits=0.5)
        (seconds,) = turn_about(project.hajer, rounds=3)
        work = "40 tests of an app that waits 0.5 s, against the ideal 5 s"
        figures.append(Figure(work, f"{seconds:.2f} s: {seconds / 5:.2f}x", "within 1.3x", seconds <= 6.5))
    figures += [_idle_child(), _with_rules()]
    with bench() as project:
        project.traced(20, imports=2)
        figures.append(versus(project, "20 tests of an app that takes 2 s to import", 1))
    with bench() as project:
        project.untraced_csv(200)
        figures.append(versus(project, "200 tests from a CSV, no traces", 1))
    with bench() as project:
        project.traced(10, suites=5)
        figures.append(versus(project, "Five suites of 10 tests in one manifest", 1))
    return figures + _validation()


def versus(project: Bench, work: str, target: float, rounds: int = 3) -> Figure:
    if rounds > 1:
        project.plain("-n", "1")  # Its first run builds a database.
    ours, theirs = turn_about(project.hajer, project.plain, rounds=rounds)
    project.check_verdicts()
    goal = f"{target}x" if target > 1 else "ahead"
    return Figure(work, f"{ours:.2f} s against {theirs:.2f} s: {theirs / ours:.1f}x", goal, theirs / ours >= target)


def _idle_child() -> Figure:
    with bench() as with_child, bench() as without:
        with_child.traced(200, child=True)
        without.traced(200)
        if "134/200 passed" not in with_child.hajer().output:
            raise SystemExit("the app with a child process did not get the same verdicts")
        slow, fast = turn_about(with_child.hajer, without.hajer, rounds=3)
    work = "200 tests of an app with an idle child process, against the same without it"
    return Figure(work, f"{slow:.2f} s against {fast:.2f} s: {slow - fast:.2f} s more", "3 s more", slow - fast <= 3)


def _with_rules() -> Figure:
    with bench() as ruled, bench() as without:
        for project in (ruled, without):
            project.traced(200)
        obligation = {"id": "obl", "title": "Four rules", "workflow": "wf_orders", "rules": _RULES}
        with (ruled.folder / "hajer.yaml").open("a") as manifest:
            manifest.write(f"obligations: {json.dumps([obligation])}\n")
        if "134/200 passed" not in ruled.hajer().output:
            raise SystemExit("the suite with rules did not get the same verdicts")
        slow, fast = turn_about(ruled.hajer, without.hajer, rounds=7)
    work = "200 tests under four rules, against the same with none"
    return Figure(work, f"{slow:.2f} s against {fast:.2f} s: {slow / fast:.2f}x", "1.15x", slow <= 1.15 * fast)


def _at_its_best(project: Bench, tests: int) -> Figure:
    one_poll = {"PROMPTFOO_TRACE_FETCH_STABLE_POLLS": "1"}
    ours, theirs = turn_about(project.hajer, lambda: project.plain("-j", "4", **one_poll), rounds=3)
    work = f"{tests} traced tests, promptfoo at its best (`-j 4`, one stable poll)"
    return Figure(work, f"{ours:.2f} s against {theirs:.2f} s: {theirs / ours:.1f}x")


def _validation() -> list[Figure]:
    figures = []
    with bench() as project:
        project.traced(200)
        suite = project.folder / project.configs[0]
        for work, arguments, words in (
            ("`--check`", ["--check"], "valid"),
            ("A metadata error", [], "E_HAJER_INVALID"),
        ):
            if not arguments:
                suite.write_text(suite.read_text().replace("workflowId", "workflowID", 1))
            if words not in project.hajer(*arguments).output or "is valid" not in project.plain(verb="validate").output:
                raise SystemExit(f"{work} did not end as expected")
            jobs = (lambda given=arguments: project.hajer(*given), lambda: project.plain(verb="validate"))
            ours, theirs = turn_about(*jobs)
            measured = f"{ours:.2f} s against {theirs:.2f} s: {ours / theirs:.2f} of its time"
            figures.append(Figure(f"{work}, 200 tests, against `validate`", measured, "0.5", ours <= theirs / 2))
    return figures
