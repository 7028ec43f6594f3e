"""The `rules` of an obligation in hajer.yaml."""

from hajer.errors import HajerError
from hajer.project.nodes import Entry, Reader
from hajer.rules.model import Rule

_DEMANDS = ("after", "require", "then", "atMost")


def read_rules(reader: Reader, obligation: Entry, within: str) -> tuple[Rule, ...]:
    entries = reader.entries(obligation, "rules", 50, ("tool",), ("when", *_DEMANDS), within)
    return tuple(_rule(reader, entry, where) for where, entry in entries)


def _rule(reader: Reader, entry: Entry, where: str) -> Rule:
    tool, after, then = (
        reader.name(entry[key], f"{where}.{key}") if key in entry else None for key in ("tool", "after", "then")
    )
    if "tool" in entry and entry.keys().isdisjoint(_DEMANDS):
        reader.problem(entry["tool"], where, f"demands nothing; give it one of {', '.join(_DEMANDS)}")
    at_most = None
    if node := entry.get("atMost"):
        if node.tag.endswith(":int") and node.value.isdecimal() and len(node.value) < 10:
            at_most = int(node.value)
        else:
            reader.problem(node, f"{where}.atMost", "must be a whole number, 0 for never")
    when = _condition(reader, entry, where, "when", has_prior=False)
    return Rule(
        tool or "", when, after, _condition(reader, entry, where, "require", has_prior="after" in entry), then, at_most
    )


def _condition(reader: Reader, entry: Entry, where: str, key: str, *, has_prior: bool) -> str | None:
    if not (source := reader.text(entry, where, key, 1024).strip()):
        return None
    from hajer.rules.conditions import condition

    try:
        condition(source, has_prior=has_prior)
    except HajerError as error:
        reader.problem(entry[key], f"{where}.{key}", str(error))
    return source
