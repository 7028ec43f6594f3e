"""Which run stands for each suite on the default branch, and what those runs add up to."""

import json
from collections import defaultdict
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, false, true, tuple_

from hajer.review.coverage import Evidence, ObligationStatus, obligation_status
from hajer.server.outline import Tally, short
from hajer.server.paging import Page
from hajer.server.repositories import Declared, Repository, declared_by
from hajer.server.runs import BY_COMMIT, StoredRun, contents_of, first_run, list_runs
from hajer.server.sightings import seen
from hajer.server.tables import runs, text_key

COMPLETE = runs.c.representative == true()


class Suite(NamedTuple):
    """`keys` are those of its runs. One made with -c has no suite id, so it has the key of the suite's file."""

    repository_id: int
    name: str
    keys: list[str]


class SuiteState(NamedTuple):
    """`latest` stands for the suite, and may be aborted. `left_out` is whether the manifest lists only other suites."""

    suite: Suite
    latest: StoredRun | None
    left_out: bool
    retired: bool = False

    @property
    def status(self) -> str:
        return self.latest.summary["status"] if self.latest and not self.retired else "untested"


class Branch(NamedTuple):
    """`suites` come worst first. `newest` is a run of the newest commit."""

    suites: list[SuiteState]
    newest: StoredRun | None

    @property
    def standing(self) -> list[StoredRun]:
        return [one.latest for one in self.suites if one.latest and not one.retired]

    @property
    def status(self) -> Literal["failed", "aborted", "passed", "untested"]:
        found = {one.status for one in self.suites}
        if found & {"failed", "errored"}:
            return "failed"
        return "aborted" if "aborted" in found else "passed" if "passed" in found else "untested"


class ObligationState(NamedTuple):
    """It is `aborted` when it was verified before a suite that covers it was aborted."""

    id: str
    title: str | None
    workflow: str | None
    status: ObligationStatus | Literal["aborted"]
    tallies: list[tuple[StoredRun, Tally]]


def suite_named(connection: Connection, repository: Repository, name: str) -> Suite:
    """By its id or by its file."""
    suites = _suites(connection, repository, declared_by(connection, repository))
    return next((one for one in suites if text_key(name) in one.keys), Suite(repository.id, name, [text_key(name)]))


def runs_of(suite: Suite) -> ColumnElement[bool]:
    return (runs.c.repository_id == suite.repository_id) & runs.c.suite_key.in_(suite.keys)


def default_runs(
    connection: Connection, suite: Suite, *conditions: ColumnElement[bool], number: int = 1, size: int = 1
) -> Page[StoredRun]:
    """The newest commit's first, and among them the one that started last."""
    stands = (runs.c.on_default_branch == true()) & (runs.c.stands == true())
    return list_runs(connection, runs_of(suite), stands, *conditions, number=number, size=size, order=BY_COMMIT)


def standing_run(connection: Connection, suite: Suite, *conditions: ColumnElement[bool]) -> StoredRun | None:
    return next(iter(default_runs(connection, suite, *conditions).rows), None)


def baseline_of(connection: Connection, suite: Suite, run: StoredRun) -> StoredRun | None:
    """On the default branch, the run before it. Else that branch as it stood at the run's start, or else now."""
    if run.on_default_branch and run.stands:
        return standing_run(connection, suite, COMPLETE, tuple_(*BY_COMMIT) < run.rank)
    earlier = tuple_(runs.c.started_at, runs.c.id) < (run.started_at, run.id)
    baseline = standing_run(connection, suite, COMPLETE, earlier)
    return baseline if baseline or run.on_default_branch else standing_run(connection, suite, COMPLETE)


def branch_of(connection: Connection, repository: Repository, declared: Declared | None) -> Branch:
    listed = {short(name) for name in declared.suites} if declared else set()
    states = [
        SuiteState(suite, standing_run(connection, suite), bool(listed) and suite.name not in listed)
        for suite in _suites(connection, repository, declared)
    ]
    newest = max((one.latest for one in states if one.latest), key=lambda run: run.rank, default=None)
    for index, state in enumerate(states):
        if declared and newest and state.left_out and (run := state.latest):
            # It may have come back since the manifest was linked, which a rerun of an old commit does not show.
            # A file that is run with -c was never a suite.
            back = run.started_at >= declared.at and (run.commit_at >= declared.at or run.place == newest.place)
            states[index] = state._replace(retired=not back or run.summary["suite"] == run.summary["config"])
    return Branch(sorted(states, key=lambda one: (one.retired, not one.latest, one.status == "passed")), newest)


def likely_default(connection: Connection, repository: Repository) -> str | None:
    """For a repository with no run on its default branch: another branch that has one."""
    own = (runs.c.team_id == repository.team_id) & (runs.c.repository_id == repository.id)
    if first_run(connection, own, runs.c.on_default_branch == true()):
        return None
    run = first_run(connection, own, runs.c.branch_key == text_key("master")) or first_run(
        connection, own, runs.c.branch_key.is_not(None), runs.c.on_default_branch == false()
    )
    return run.summary["branch"] if run else None


def obligation_states(
    connection: Connection, repository: Repository, declared: Declared | None, branch: Branch
) -> list[ObligationState]:
    """Every obligation declared or seen, failing first. Those that a manifest leaves out and no test covers go last."""
    aborted = [one.suite for one in branch.suites if one.latest and not one.retired and not one.latest.representative]
    # They still say which obligations those suites cover.
    outdated = [run for suite in aborted if (run := standing_run(connection, suite, COMPLETE))]
    current = branch.standing + outdated
    tallies: defaultdict[str, list[tuple[StoredRun, Tally]]] = defaultdict(list)
    for run, content in zip(current, contents_of(connection, "obligations", current), strict=True):
        for name, stored in json.loads(content).items():
            if (tally := Tally(*stored)).failing or tally.ungraded or run.representative:
                tallies[name].append((run, tally))
    known = {obligation.id: obligation for obligation in declared.obligations} if declared else {}
    states = []
    for name in dict.fromkeys([*known, *sorted(seen(connection, repository.id, "obligation"))]):
        held = {number for _, tally in tallies[name] for number in tally.held}
        all_held = all(len(held) >= tally.rules for _, tally in tallies[name])
        covering = [(run, one) for run, one in tallies[name] if one.tests or (all_held and one.held)]
        status = obligation_status(
            Evidence(passed=one.verifying == one.tests, asserted=True, graded=bool(one.failing)) for _, one in covering
        )
        unsure = status == "verified" and any(run in outdated for run, _ in covering)
        workflow = known[name].workflow if name in known else next((one.workflow for _, one in tallies[name]), None)
        title = known[name].title if name in known else None
        states.append(ObligationState(name, title, workflow, "aborted" if unsure else status, covering))
    order = ["failing", "not graded", "aborted", "untested", "verified"]
    return sorted(states, key=lambda state: (not counts(state, declared), order.index(state.status)))


def counts(state: ObligationState, declared: Declared | None) -> bool:
    """Whether the obligation is still the repository's."""
    return declared is None or state.title is not None or state.status != "untested"


def _suites(connection: Connection, repository: Repository, declared: Declared | None) -> list[Suite]:
    names = set(seen(connection, repository.id, "suite"))
    files: defaultdict[str, set[str]] = defaultdict(set)
    for name, path in [*seen(connection, repository.id, "config"), *(declared.suites.items() if declared else ())]:
        files[short(name)] |= {short(path)} & names
    own = names.difference(*files.values()).union(files)
    return [Suite(repository.id, name, [text_key(one) for one in (name, *files[name])]) for name in sorted(own)]
