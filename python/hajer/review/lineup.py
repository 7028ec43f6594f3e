"""Which test of the base each test of the head is."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from hajer.payload.model import Result
from hajer.review.flakiness import Test

ProviderKey = tuple[str, str | None]
# What a test is known by, given its first row. None when this clue says nothing of it.
_Clue = Callable[[Test, Result], Hashable]

_CLUES: tuple[_Clue, ...] = (
    # A position moves when a test is added above it, and a description does not.
    lambda test, row: (row["description"], test.prompt) if test.position is not None and row["description"] else None,
    lambda test, _: (_name(test), test.prompt),
    # A prompt's number is a guess when no test of the run used the provider's first prompts.
    lambda test, row: (_name(test), row["promptIdx"]),
)


def line_up(old: list[Test], old_rows: list[Result], new: list[Test], new_rows: list[Result]) -> dict[int, int]:
    """The index in `old` for each index in `new` that has one. Each clue gets the tests that those before it left."""
    renamed = renamed_providers({_provider(test) for test in old}, {_provider(test) for test in new})
    found: dict[int, int] = {}
    for clue in _CLUES:
        before = _known_by(clue, old, old_rows, set(found.values()), renamed)
        for key, after in _known_by(clue, new, new_rows, set(found), {}).items():
            if len(before.get(key, ())) == len(after):
                found.update(zip(after, before[key], strict=True))
    return found


def _known_by(
    clue: _Clue, tests: list[Test], rows: list[Result], taken: set[int], renamed: dict[ProviderKey, ProviderKey]
) -> dict[Hashable, list[int]]:
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, test in enumerate(tests):
        if index not in taken and (key := clue(test, rows[test.variants[0].rows[0]])) is not None:
            provider = _provider(test)
            groups[key, renamed.get(provider, provider)].append(index)
    return groups


def _name(test: Test) -> str | int:
    return test.id if test.position is None else test.position


def _provider(test: Test) -> ProviderKey:
    return test.provider["id"], test.provider["label"]


def renamed_providers(old: set[ProviderKey], new: set[ProviderKey]) -> dict[ProviderKey, ProviderKey]:
    """A provider that kept its label (a new model) or its id (a new label) is the same, when no other could be."""
    renamed: dict[ProviderKey, ProviderKey] = {}
    for part in (1, 0):
        gone, come = old - new - renamed.keys(), new - old - set(renamed.values())
        for provider in gone:
            matches = [other for other in come if other[part] == provider[part]]
            if provider[part] and len(matches) == 1 == sum(other[part] == provider[part] for other in gone):
                renamed[provider] = matches[0]
    return renamed
