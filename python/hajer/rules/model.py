"""Rules, the calls that they speak of, and what they find."""

from typing import Any, Literal, NamedTuple

Status = Literal["held", "violated", "not triggered", "unknown"]


class Rule(NamedTuple):
    """It speaks of each call of `tool` for which `when` holds. `when` and `require` are CEL."""

    tool: str
    when: str | None = None
    after: str | None = None
    require: str | None = None
    then: str | None = None
    at_most: int | None = None

    @property
    def tools(self) -> list[str]:
        return [name for name in (self.tool, self.after, self.then) if name]

    def __str__(self) -> str:
        demands = [
            self.at_most is not None and ("never" if self.at_most == 0 else f"at most {self.at_most}"),
            self.after and f"only after {self.after}",
            self.require and f"{'with' if self.after else 'only if'} {self.require}",
            self.then and f"then {self.then}",
        ]
        return ", ".join([self.tool + (f" when {self.when}" if self.when else ""), *(each for each in demands if each)])


class Call(NamedTuple):
    """`facts` has `args`, `result` and `failed`. `end` is None while it runs.

    A call of another turn is not `judged`: it counts toward `atMost` and may be an `after`, but breaks no rule here.
    """

    names: tuple[str, ...]
    facts: dict[str, Any]
    start: int
    end: int | None
    judged: bool = True


class Finding(NamedTuple):
    """`values` are the real ones that the reason rests on. Redact them before they are shown."""

    status: Status
    reason: str
    values: dict[str, Any] | None = None
