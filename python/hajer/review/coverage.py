"""Which obligations the runs verify, and which components and tools no test accounts for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from hajer.payload.findings import RULE, findings_of
from hajer.payload.grading import is_not_graded
from hajer.payload.model import Result
from hajer.payload.notes import partial_reason, shard_of, suite_of
from hajer.project.manifest import Manifest, Obligation
from hajer.review.run import Run
from hajer.review.steps import tool_name

ObligationStatus = Literal["verified", "failing", "not graded", "untested"]
STATUSES = ("failing", "not graded", "untested", "verified")
_TestKey = tuple[str, str]
# The engine's reasons name the expected tools first, and then all that ran.
_OBSERVED = re.compile(r"\b(?:Actual tools:|but actual tools were|Observed args:|Args:|Matches:)")


class Evidence(NamedTuple):
    """All that the status rule needs to know of a test, or of one of its rows."""

    passed: bool
    asserted: bool
    graded: bool = True

    @property
    def covers(self) -> bool:
        """A row that errored lists no assertions though its test has some, so only a pass can be empty."""
        return self.asserted or not self.passed


class CoveringTest(NamedTuple):
    """A test id, over all its providers, prompts, variants and repeats."""

    suite: str
    id: str
    passed: bool


class ObligationCoverage(NamedTuple):
    """`unasserted` are the tests that name the obligation and assert nothing."""

    id: str
    title: str | None
    workflow: str | None
    state: ObligationStatus
    tests: list[CoveringTest]
    unasserted: list[CoveringTest]
    # The numbers of its rules that held in no test.
    never_held: Sequence[int] = ()
    # Those of its tests that were not graded.
    ungraded: Sequence[CoveringTest] = ()

    @property
    def status(self) -> ObligationStatus:
        """For readers that know three."""
        return "untested" if self.state == "not graded" else self.state


class PartialSuite(NamedTuple):
    """`reason` is `aborted`, `filtered`, `shard K/N` or `not run`."""

    suite: str
    reason: str


class Coverage(NamedTuple):
    """`unknown_obligations` are named by tests and not declared; they do not count towards `percent`."""

    obligations: list[ObligationCoverage]
    unknown_obligations: list[str]
    components_never_ran: list[str]
    undeclared_components: list[str]
    undeclared_tools: list[str]
    partial: list[PartialSuite]

    def number(self, status: ObligationStatus) -> int:
        return sum(obligation.state == status for obligation in self.obligations)

    @property
    def percent(self) -> float | None:
        """The verified share, or None when there are no obligations."""
        return 100 * self.number("verified") / len(self.obligations) if self.obligations else None


def evidence_of(result: Result, obligation: str) -> Evidence:
    """Of a result that names the obligation. Another obligation's rules say nothing about it."""
    asserted = any(one["type"] != RULE or one["metric"] == obligation for one in result["assertions"])
    return Evidence(result["outcome"] == "passed", asserted, not is_not_graded(result))


def obligations_of(result: Result) -> list[str]:
    """Those that the result names, or in which a rule was triggered or failed."""
    ruled = (finding.obligation for finding in findings_of(result) if finding.held or not finding.passed)
    return list(dict.fromkeys([*result["obligationIds"], *ruled]))


class Gathered:
    """Each obligation's evidence, by test. `held` has its rules that held somewhere, and `rules` their number."""

    def __init__(self) -> None:
        self.workflows: dict[str, str | None] = {}
        self.held: defaultdict[str, set[int]] = defaultdict(set)
        self.rules: dict[str, int] = {}
        self._evidence: defaultdict[str, defaultdict[_TestKey, set[Evidence]]] = defaultdict(lambda: defaultdict(set))
        self._holders: defaultdict[str, dict[_TestKey, None]] = defaultdict(dict)

    def add(self, suite: str, result: Result) -> None:
        test = (suite, result["testCaseId"])
        for name in result["obligationIds"]:
            self._evidence[name][test].add(evidence_of(result, name))
            self.workflows.setdefault(name, result["workflowId"])
        for name, number, rules, passed, held in findings_of(result):
            self.workflows.setdefault(name, result["workflowId"])
            self.rules[name] = max(rules, self.rules.get(name, 0))
            if not passed:
                self._evidence[name][test].add(Evidence(passed=False, asserted=True))
            elif held:
                self.held[name].add(number)
                self._holders[name][test] = None

    def tests(self, name: str) -> dict[_TestKey, set[Evidence]]:
        """The tests in which its rules held count once every rule has."""
        tests = dict(self._evidence[name])
        if len(self.held[name]) >= self.rules.get(name, 0):
            tests |= {
                test: tests.get(test, set()) | {Evidence(passed=True, asserted=True)} for test in self._holders[name]
            }
        return tests


def obligation_status(evidence: Iterable[Evidence]) -> ObligationStatus:
    """The status of an obligation, given every test that bears on it."""
    covering = [item for item in evidence if item.covers]
    if unpassed := [item for item in covering if not item.passed]:
        return "failing" if any(item.graded for item in unpassed) else "not graded"
    return "verified" if covering else "untested"


def measure_coverage(
    runs: list[Run], obligations: list[Obligation] | None = None, suites: Iterable[str] = ()
) -> Coverage:
    """With no `obligations`, those seen in the runs. Any of `suites` that has no run makes the answer partial."""
    gathered = Gathered()
    for run in runs:
        suite = suite_of(run.payload)
        for result in run.payload["results"]:
            gathered.add(suite, result)
    seen = gathered.workflows
    # Where a rule was added or removed since, the runs' numbers are not the manifest's.
    for each in obligations or ():
        if each.rules and gathered.rules.get(each.id) != len(each.rules):
            gathered.rules[each.id], gathered.held[each.id] = len(each.rules), set()
    if obligations is None:
        wanted: dict[str, tuple[str | None, str | None]] = {key: (None, seen[key]) for key in sorted(seen)}
    else:
        wanted = {obligation.id: (obligation.title, obligation.workflow) for obligation in obligations}
    return Coverage(
        [_obligation(key, title, workflow, gathered) for key, (title, workflow) in wanted.items()],
        sorted(seen.keys() - wanted.keys()),
        *_components([result for run in runs for result in run.payload["results"]]),
        partial_suites(runs, suites),
    )


def project_coverage(runs: list[Run], manifest: Manifest | None) -> Coverage:
    if manifest is None:
        return measure_coverage(runs)
    paths = {run.payload["config"]["path"] for run in runs if run.payload["suiteId"] is None}
    return measure_coverage(runs, manifest.obligations, [one.id for one in manifest.suites if one.path not in paths])


def partial_suites(runs: list[Run], suites: Iterable[str] = ()) -> list[PartialSuite]:
    shards: defaultdict[tuple[str, int, str], set[int]] = defaultdict(set)
    for run in runs:
        if shard := shard_of(run.payload):
            shards[suite_of(run.payload), shard.parts, shard.selection].add(shard.number)
    found = []
    for payload, *_ in runs:
        suite, shard = suite_of(payload), shard_of(payload)
        if shard and (
            payload["status"] == "aborted" or len(shards[suite, shard.parts, shard.selection]) == shard.parts
        ):
            payload = payload.copy()
            payload["warnings"] = [note for note in payload["warnings"] if not note.startswith("[I_SHARD]")]
        if reason := partial_reason(payload):
            found.append(PartialSuite(suite, reason))
    ran = {suite_of(run.payload) for run in runs}
    return [*dict.fromkeys(found), *(PartialSuite(suite, "not run") for suite in suites if suite not in ran)]


def _obligation(obligation_id: str, title: str | None, workflow: str | None, gathered: Gathered) -> ObligationCoverage:
    tests = gathered.tests(obligation_id)
    covering: list[CoveringTest] = []
    unasserted: list[CoveringTest] = []
    ungraded: list[CoveringTest] = []
    for (suite, test_id), evidence in tests.items():
        status = obligation_status(evidence)
        test = CoveringTest(suite, test_id, status in ("verified", "untested"))
        (unasserted if status == "untested" else covering).append(test)
        if status == "not graded":
            ungraded.append(test)
    status = obligation_status(set().union(*tests.values()))
    numbers = range(1, gathered.rules.get(obligation_id, 0) + 1)
    never_held = [number for number in numbers if number not in gathered.held[obligation_id]]
    return ObligationCoverage(obligation_id, title, workflow, status, covering, unasserted, never_held, ungraded)


def _components(results: list[Result]) -> tuple[list[str], list[str], list[str]]:
    """A test declares a tool by its id or name in componentIds, or by expecting it in a trajectory assertion."""
    declared: set[str] = set()
    components: set[str] = set()
    tool_ids: dict[str, object] = {}
    reasons: set[str] = set()
    for result in results:
        declared.update(result["componentIds"])
        reasons.update(
            one["reason"] for one in result["assertions"] if "trajectory:" in (one["type"] or "") or one["type"] == RULE
        )
        if summary := result["spanSummary"]:
            components.update(summary["componentIds"])
            if new := [name for name in summary["toolNames"] if name not in tool_ids]:
                ids = {tool_name(span): span["attributes"].get("hajer.tool.id") for span in result["spans"]}
                tool_ids.update((name, ids.get(name)) for name in new)
    tools = {name: {name, tool_id} if isinstance(tool_id, str) else {name} for name, tool_id in tool_ids.items()}
    expected = "\n".join({_OBSERVED.split(reason, maxsplit=1)[0] for reason in reasons})
    undeclared_tools = [
        name
        for name, names in tools.items()
        if not names & declared and not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", expected)
    ]
    return (
        sorted(declared.difference(components, *tools.values())),
        sorted(components - declared),
        sorted(undeclared_tools),
    )
