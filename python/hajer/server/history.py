"""Each test of a suite over a window of its runs. The work never depends on how many runs are stored."""

import itertools
import json
from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection

from hajer.review.lineup import ProviderKey, renamed_providers
from hajer.server.branch import Suite, default_runs, runs_of
from hajer.server.paging import Page
from hajer.server.runs import StoredRun, contents_of, list_runs

WINDOW = 30
ABSENT = " "


class TestHistory(NamedTuple):
    """`marks` has a letter for each run of the window, oldest first."""

    name: str
    provider: ProviderKey
    prompt: int
    label: str
    # Its label in those runs where its provider had another name, by their place in the window.
    former_labels: dict[int, str]
    marks: str
    # Its mark in the last complete run, or in a later one.
    state: str
    # The run that it is new in.
    added: StoredRun | None
    # The first run of its unbroken failure, and whether the window shows no earlier result.
    since: StoredRun | None = None
    from_the_start: bool = False
    # Changes between passing and not, and how many of them were between runs of one commit.
    flips: int = 0
    reversals: int = 0

    @property
    def runs(self) -> int:
        return len(self.marks) - self.marks.count(ABSENT)

    @property
    def mixed(self) -> int:
        """In how many runs its repeats disagreed."""
        return self.marks.count("m")


def run_window(connection: Connection, suite: Suite, *, default_only: bool, number: int) -> Page[StoredRun]:
    """Oldest first within the page."""
    if default_only:
        page = default_runs(connection, suite, number=number, size=WINDOW)
    else:
        page = list_runs(connection, runs_of(suite), number=number, size=WINDOW)
    return page._replace(rows=page.rows[::-1])


def histories_in(connection: Connection, window: list[StoredRun]) -> list[TestHistory]:
    """Tests that do not pass come first, then those with a blemish, then those no longer run."""
    columns: list[dict[str, str]] = [json.loads(content) for content in contents_of(connection, "tests", window)]
    former = _line_up(columns)
    complete = [index for index, run in enumerate(window) if not run.summary["partial"]]
    # What differs between two branches is not a flip.
    branches: defaultdict[object, list[int]] = defaultdict(list)
    for index, run in sorted(enumerate(window), key=lambda entry: entry[1].rank):
        branches[run.summary["branch"], run.summary["pullRequest"], run.summary["prNumber"]].append(index)
    histories = []
    for label in dict.fromkeys(itertools.chain.from_iterable(reversed(columns))):
        name, provider, prompt = json.loads(label)
        marks = "".join([column.get(label, ABSENT) for column in columns])
        first, state = len(marks) - len(marks.lstrip()), marks[max(complete, default=0) :].rstrip()[-1:].lower()
        added = window[first] if complete and complete[0] < first else None
        history = TestHistory(name, tuple(provider), prompt, label, former[label], marks, state or ABSENT, added)
        histories.append(_with_failures(history, window, list(branches.values())) if _blemish(marks) else history)
    return sorted(histories, key=lambda test: ("feump ".index(test.state), not _blemish(test.marks)))


def flakiest(histories: list[TestHistory]) -> list[TestHistory]:
    """Two flips are a break and its fix. It takes a third, or results of one commit that disagree, to be flaky."""
    flaky = [test for test in histories if test.flips > 2 or test.reversals or test.mixed]
    return sorted(flaky, key=lambda test: -(test.flips + test.mixed))


def matching(histories: list[TestHistory], query: str) -> list[TestHistory]:
    """Those with every word of the query in their name or provider."""
    words = query.casefold().split()
    texts = (" ".join(filter(None, (test.name, *test.provider))).casefold() for test in histories)
    return [test for test, text in zip(histories, texts, strict=True) if all(word in text for word in words)]


def _line_up(columns: list[dict[str, str]]) -> defaultdict[str, dict[int, str]]:
    """Relabels each run's tests with the names that their providers have in the newest. Returns the former labels."""
    parts = {label: json.loads(label) for label in set().union(*columns)}
    provider_of = {label: tuple(provider) for label, (_, provider, _) in parts.items()}
    former: defaultdict[str, dict[int, str]] = defaultdict(dict)
    current: dict[ProviderKey, ProviderKey] = {}
    newer: set[ProviderKey] = set()
    for index, marks in reversed(list(enumerate(columns))):
        providers = set(map(provider_of.__getitem__, marks))
        current |= {old: current.get(new, new) for old, new in renamed_providers(providers, newer).items()}
        newer, names = providers or newer, {current.get(one, one) for one in providers}
        # Two providers of one run are never the same.
        if names != providers and len(names) == len(providers):
            columns[index] = {}
            for label, mark in marks.items():
                name, provider, prompt = parts[label]
                relabelled = json.dumps([name, current.get(provider_of[label], provider), prompt])
                columns[index][relabelled], former[relabelled][index] = mark, label
    return former


def _blemish(marks: str) -> bool:
    return bool(marks.strip("pP" + ABSENT))


def _with_failures(test: TestHistory, window: list[StoredRun], branches: list[list[int]]) -> TestHistory:
    marks = test.marks
    flips = [
        (window[before].summary, window[after].summary)
        for branch in branches
        for before, after in itertools.pairwise(index for index in branch if marks[index] in "pfe")
        if (marks[before] == "p") != (marks[after] == "p")
    ]
    reversals = sum(
        bool(old["commitSha"]) and old["commitSha"] == new["commitSha"] and not old["uncommitted"] | new["uncommitted"]
        for old, new in flips
    )
    last = len(marks.rstrip()) - 1
    ran = [index for branch in branches if last in branch for index in branch if marks[index] not in "uU" + ABSENT]
    failing = list(itertools.takewhile(lambda index: marks[index] in "feFE", reversed(ran)))
    since = window[failing[-1]] if failing and test.state in "fe" else None
    return test._replace(since=since, from_the_start=len(failing) == len(ran), flips=len(flips), reversals=reversals)
