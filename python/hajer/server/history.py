"""What a repository's runs add up to. The work depends on what is shown, never on how many runs are stored."""

import itertools
import json
from collections import defaultdict
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from hajer.review.coverage import Evidence, ObligationStatus, obligation_status
from hajer.server.outline import Tally
from hajer.server.paging import Page
from hajer.server.repositories import Declared, Repository
from hajer.server.runs import STANDS_FOR_DEFAULT, StoredRun, contents_of, latest_default_run, list_runs
from hajer.server.tables import runs, sightings, text_key

WINDOW = 30
ABSENT = " "


class SuiteState(NamedTuple):
    """`latest` is the run that stands for the suite on the default branch."""

    name: str
    key: str
    latest: StoredRun | None
    retired: bool


class ObligationState(NamedTuple):
    id: str
    title: str | None
    workflow: str | None
    status: ObligationStatus
    tallies: list[tuple[StoredRun, Tally]]


class TestHistory(NamedTuple):
    """`marks` has a letter for each run of the window, oldest first. `flips` are between passing and not."""

    label: str
    marks: str
    flips: int

    @property
    def parts(self) -> list[object]:
        """The test's name, provider and prompt number."""
        return list(json.loads(self.label))

    @property
    def runs(self) -> int:
        return len(self.marks) - self.marks.count(ABSENT)

    @property
    def mixed(self) -> int:
        """In how many runs its repeats disagreed."""
        return self.marks.count("m")


def suite_states(connection: Connection, repository: Repository, declared: Declared | None) -> list[SuiteState]:
    """Worst first. A suite is retired when a manifest newer than its last default-branch run leaves it out."""
    names = _seen(connection, repository, "suite")
    paths = declared.suites if declared else {}
    names |= {suite for suite, path in paths.items() if path not in names}
    states = []
    for name in sorted(names):
        latest = latest_default_run(connection, repository.id, text_key(name))
        left_out = bool(paths) and name not in paths and name not in paths.values()
        retired = declared is not None and left_out and (latest is None or latest.started_at < declared.at)
        states.append(SuiteState(name, text_key(name), latest, retired))

    def urgency(state: SuiteState) -> tuple[bool, bool, bool]:
        return state.retired, not state.latest, not state.latest or state.latest.summary["status"] == "passed"

    return sorted(states, key=urgency)


def obligation_states(
    connection: Connection, repository: Repository, declared: Declared | None, suites: list[SuiteState]
) -> list[ObligationState]:
    """Every obligation declared or seen, failing first. Those that a manifest leaves out and no test covers go last."""
    current = [suite.latest for suite in suites if suite.latest and not suite.retired]
    tallies: defaultdict[str, list[tuple[StoredRun, Tally]]] = defaultdict(list)
    for run, content in zip(current, contents_of(connection, "obligations", current), strict=True):
        for name, tally in json.loads(content).items():
            tallies[name].append((run, Tally(*tally)))
    known = {obligation.id: obligation for obligation in declared.obligations} if declared else {}
    states = []
    for name in dict.fromkeys([*known, *sorted(_seen(connection, repository, "obligation"))]):
        held = {number for _, tally in tallies[name] for number in tally.held}
        all_held = all(len(held) >= tally.rules for _, tally in tallies[name])
        covering = [(run, one) for run, one in tallies[name] if one.verifying or one.failing or (all_held and one.held)]
        status = obligation_status(Evidence(passed=not tally.failing, asserted=True) for _, tally in covering)
        workflow = known[name].workflow if name in known else next((one.workflow for _, one in tallies[name]), None)
        states.append(ObligationState(name, known[name].title if name in known else None, workflow, status, covering))
    order = ["failing", "untested", "verified"]
    return sorted(states, key=lambda state: (not counts(state, declared), order.index(state.status)))


def counts(state: ObligationState, declared: Declared | None) -> bool:
    """Whether the obligation is still the repository's."""
    return declared is None or state.title is not None or state.status != "untested"


def run_window(
    connection: Connection, repository: Repository, suite_key: str, *, default_only: bool, number: int
) -> Page[StoredRun]:
    """A suite's runs, oldest first within the page."""
    conditions = [runs.c.repository_id == repository.id, runs.c.suite_key == suite_key]
    if default_only:
        conditions.append(STANDS_FOR_DEFAULT)
    page = list_runs(connection, *conditions, number=number, size=WINDOW)
    return page._replace(rows=page.rows[::-1])


def histories_in(connection: Connection, window: list[StoredRun]) -> list[TestHistory]:
    """Tests that did not pass the last run come first, then those with a blemish, then those no longer run."""
    columns: list[dict[str, str]] = [json.loads(content) for content in contents_of(connection, "tests", window)]
    # What differs between two branches is not a flip.
    branches: defaultdict[object, list[int]] = defaultdict(list)
    for index, run in enumerate(window):
        branches[run.summary["branch"], run.summary["pullRequest"], run.summary["prNumber"]].append(index)
    labels = list(dict.fromkeys(itertools.chain.from_iterable(reversed(columns))))
    rows = map("".join, zip(*(map(column.get, labels, itertools.repeat(ABSENT)) for column in columns), strict=True))
    histories = [
        TestHistory(label, marks, sum(_flips(marks, branch) for branch in branches.values()) if _blemish(marks) else 0)
        for label, marks in zip(labels, rows, strict=True)
    ]
    return sorted(histories, key=lambda test: ("femp ".index(test.marks[-1]), not _blemish(test.marks)))


def flakiest(histories: list[TestHistory]) -> list[TestHistory]:
    """One flip is a break or a fix. It takes two, or repeats that disagree, to be flaky."""
    flaky = [test for test in histories if test.flips > 1 or test.mixed]
    return sorted(flaky, key=lambda test: -(test.flips + test.mixed))


def _blemish(marks: str) -> bool:
    return bool(marks.strip("p" + ABSENT))


def _flips(marks: str, indexes: list[int]) -> int:
    passes = [marks[index] == "p" for index in indexes if marks[index] in "pfe"]
    return sum(before != after for before, after in itertools.pairwise(passes))


def _seen(connection: Connection, repository: Repository, kind: Literal["suite", "obligation"]) -> set[str]:
    query = select(sightings.c.name).where(sightings.c.repository_id == repository.id, sightings.c.kind == kind)
    return {json.loads(name) for name in connection.scalars(query)}
