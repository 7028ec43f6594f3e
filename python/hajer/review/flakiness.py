"""Rows grouped into tests, with repeats told from variants, and each test's pass rate."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Literal, NamedTuple

from hajer.payload.findings import has_failed_rule
from hajer.payload.grading import is_not_graded
from hajer.payload.model import Payload, Provider, Result
from hajer.payload.notes import repeats_of
from hajer.payload.replays import Replayed
from hajer.project.details import ResultDetails
from hajer.review.layout import noted_variants

Stability = Literal["passed", "flaky", "failing"]
STATES = ("failing", "not graded", "flaky", "passed")
# A provider's id and label, and promptIdx.
_Column = tuple[str, str | None, int]


class Variant(NamedTuple):
    """One set of vars. `rows` are its repeats, as indexes into the payload's results; `passes` counts those passed."""

    rows: list[int]
    passes: int
    # Those of the rows that rest on recorded model calls.
    replayed: frozenset[int] = frozenset()

    def without(self, ungraded: frozenset[int]) -> "Variant":
        """It may be left with no rows."""
        if not ungraded:
            return self
        return Variant([row for row in self.rows if row not in ungraded], self.passes, self.replayed - ungraded)

    @property
    def sample(self) -> tuple[int, int]:
        """Passes and trials. A replay draws nothing new from the model, so its repeats are one trial."""
        return (int(self.passes == len(self.rows)), 1) if self.replayed else (self.passes, len(self.rows))

    @property
    def rate(self) -> float:
        passes, trials = self.sample
        return passes / trials


class Test(NamedTuple):
    """One test on one provider and prompt. `prompt` counts within the provider, so it outlives a reordering.

    A test with no testCaseId has a `position`, the testIdx it would have without repeats, and its first row's `id`.
    """

    id: str
    provider: Provider
    prompt: int
    variants: list[Variant]
    position: int | None = None
    # The rows whose grader gave no verdict.
    ungraded: frozenset[int] = frozenset()

    @property
    def rows(self) -> list[int]:
        return [row for variant in self.variants for row in variant.rows]

    @property
    def passes(self) -> int:
        return sum(variant.passes for variant in self.variants)

    @property
    def replayed(self) -> frozenset[int]:
        return frozenset().union(*(variant.replayed for variant in self.variants))

    @property
    def worst(self) -> Variant:
        return min(self.variants, key=lambda variant: (STATES.index(self._state_of(variant)), variant.rate))

    @property
    def state(self) -> str:
        """One of STATES. Unlike `stability`, it takes no row that was not graded for a failure."""
        return self._state_of(self.worst)

    def _state_of(self, variant: Variant) -> str:
        if variant.passes == len(variant.rows):
            return "passed"
        if variant.passes == len(variant.without(self.ungraded).rows):
            return "not graded"
        return "flaky" if variant.rate else "failing"

    @property
    def stability(self) -> Stability:
        """Failing when some variant never passed; flaky when some variant passed only at times."""
        rate = min(variant.rate for variant in self.variants)
        return "passed" if rate == 1 else "flaky" if rate else "failing"

    def labelled_rows(self) -> Iterator[tuple[int, str]]:
        """Each row, with what to add to the test's name to tell it from the others."""
        for number, variant in enumerate(self.variants, 1):
            label = f" (variant {number})" if len(self.variants) > 1 else ""
            for turn, row in enumerate(variant.rows, 1):
                yield row, label + (f" (repeat {turn})" if len(variant.rows) > 1 else "")


def group_tests(payload: Payload, details: list[ResultDetails] | None = None) -> list[Test]:
    """The run's tests, in the suite's order. Only rows that are surely repeats of each other share a variant.

    `details` tells apart neighbouring tests that look alike in the payload, where its notes do not.
    """
    results, repeats = payload["results"], repeats_of(payload)
    order = sorted(range(len(results)), key=lambda row: (results[row]["testIdx"], results[row]["promptIdx"]))
    groups: defaultdict[tuple[str | None, _Column], list[int]] = defaultdict(list)
    for row in order:
        result = results[row]
        test_id, provider, column = result["testCaseId"], result["provider"], result["promptIdx"]
        groups[None if is_unnamed(result) else test_id, (provider["id"], provider["label"], column)].append(row)
    prompts = _prompt_ordinals({column for _, column in groups}, payload["config"]["providerIds"])
    noted = noted_variants(payload, repeats.default)
    tests: list[Test] = []
    for (name, place), rows in groups.items():
        provider, known, rest = results[rows[0]]["provider"], [], rows
        if noted:
            rest = [row for row in rows if results[row]["testIdx"] not in noted]
            placed = [row for row in rows if results[row]["testIdx"] in noted]
            known = [_variant(results, alike) for alike in _split(placed, lambda row: noted[results[row]["testIdx"]])]
        if name is None:
            for variant in known:
                first = results[variant.rows[0]]
                tests.append(Test(first["testCaseId"], provider, prompts[place], [variant], noted[first["testIdx"]][1]))
            tests.extend(_unnamed_tests(results, details, rest, repeats.default, prompts[place]))
        else:
            variants = known + _variants(results, details, rest, repeats.of(name))
            tests.append(Test(name, provider, prompts[place], variants))
    if any(name is None for name, _ in groups):
        rank = {row: index for index, row in enumerate(order)}
        tests.sort(key=lambda test: rank[test.variants[0].rows[0]])
    if replayed := Replayed(payload):
        marked = frozenset(row for row, result in enumerate(results) if result in replayed)
        for test in tests:
            test.variants[:] = [one._replace(replayed=marked.intersection(one.rows)) for one in test.variants]
    if ungraded := frozenset(row for row, result in enumerate(results) if is_not_graded(result)):
        tests = [test._replace(ungraded=ungraded.intersection(test.rows)) for test in tests]
    return tests


def reaches_pass_rate(payload: Payload, rate: float, details: list[ResultDetails] | None = None) -> bool:
    """Whether every variant of every test passed at least that share of its repeats, and no rule failed."""
    if payload["status"] == "aborted" or not payload["results"] or has_failed_rule(payload):
        return False
    return all(variant.rate >= rate for test in group_tests(payload, details) for variant in test.variants)


def is_unnamed(result: Result) -> bool:
    """Whether the id is only the row's place, as for a test with no testCaseId."""
    return result["testCaseId"] == f"{result['testIdx']}-{result['promptIdx']}"


def _prompt_ordinals(columns: set[_Column], provider_ids: list[str]) -> dict[_Column, int]:
    """A provider's columns are adjacent, so a prompt with no rows in this run still keeps its number."""
    first: dict[tuple[str, str | None], int] = {}
    for provider_id, label, column in sorted(columns, key=lambda column: column[2]):
        leads = not first and provider_ids[:1] == [provider_id] and provider_ids.count(provider_id) == 1
        first.setdefault((provider_id, label), 0 if leads else column)
    return {column: column[2] - first[column[:2]] for column in columns}


def _variant(results: list[Result], rows: list[int]) -> Variant:
    return Variant(rows, [results[row]["outcome"] for row in rows].count("passed"))


def _variants(results: list[Result], details: list[ResultDetails] | None, rows: list[int], times: int) -> list[Variant]:
    if times == 1:
        return [Variant([row], int(results[row]["outcome"] == "passed")) for row in rows]
    found = [repeats for alike in _alike(results, details, rows, times) for repeats in _strides(alike, times)]
    return [_variant(results, repeats) for repeats in sorted(found, key=lambda rows: results[rows[0]]["testIdx"])]


def _unnamed_tests(
    results: list[Result], details: list[ResultDetails] | None, rows: list[int], times: int, prompt: int
) -> Iterator[Test]:
    """Such a test's id differs on every row, so each variant stands as a test of its own."""
    found: list[list[int]] = []
    for alike in _alike(results, details, rows, times) if times > 1 else [rows]:
        # More rows than repeats could be several tests (A A B B) or one test's variants (A B A B).
        sure = times > 1 and (len(alike) <= times or (details and len(_split(alike, _source(details))) == 1))
        found += _strides(alike, times) if sure else [[row] for row in alike]
    position = -1
    for repeats in sorted(found, key=lambda rows: results[rows[0]]["testIdx"]):
        first = results[repeats[0]]
        position = max(first["testIdx"] // (times if len(repeats) > 1 else 1), position + 1)
        yield Test(first["testCaseId"], first["provider"], prompt, [_variant(results, repeats)], position)


def _alike(results: list[Result], details: list[ResultDetails] | None, rows: list[int], times: int) -> list[list[int]]:
    """Parts rows that cannot be repeats of each other, since tests may share an id or have none."""
    groups = _split(rows, lambda row: (results[row]["description"], *results[row]["obligationIds"]))
    # One test's rows are numbered in one stretch.
    stretch = {row: results[row]["testIdx"] - place for place, row in enumerate(rows)}
    clues: list[Callable[[int], Hashable]] = [stretch.__getitem__]
    if details:
        clues += [lambda row: (details[row]["file"], details[row]["line"]), _source(details)]
    for clue in clues:
        # A clue that cuts through repeats, as a var holding a session id does, is no clue.
        parts = [(group, _split(group, clue) if len(group) > times else [group]) for group in groups]
        groups = [one for group, cut in parts for one in ([group] if any(len(one) % times for one in cut) else cut)]
    return groups


def _source(details: list[ResultDetails]) -> Callable[[int], Hashable]:
    return lambda row: (details[row]["file"], details[row]["line"], repr(details[row]["vars"]))


def _split(rows: list[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def _strides(rows: list[int], times: int) -> list[list[int]]:
    """The engine runs all of a test's variants once, then all of them again. An aborted run may lack the last rows."""
    count = -(-len(rows) // times)
    return [rows[start::count] for start in range(count)]
