"""Each test's stubs, and which answers it has used. Every thread and process of the test asks here."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from hajer.conventions import STUBBED
from hajer.protocol import Answer, StubQuestion, StubReply
from hajer.spans.echoes import names_of
from hajer.spans.model import ReceivedSpan


class Stubs:
    def __init__(self, answers: dict[str, list[Answer]], listed: Sequence[str]) -> None:
        self.answers, self._listed = answers, listed
        self._used: set[tuple[str, int]] = set()
        # The tools that the test's processes can intercept.
        self._known: set[str] = set()
        self._problems: dict[str, None] = {}

    def stubs_any(self, names: Sequence[str]) -> bool:
        return not self.answers.keys().isdisjoint(names)

    def refuse(self, problem: str) -> StubReply:
        self._problems[problem] = None
        return {"refusal": problem}

    def reply(self, question: StubQuestion) -> StubReply:
        """Empty where the real tool may run."""
        self._known.update(question["known"])
        if problem := question.get("problem"):
            return self.refuse(problem)
        if not (names := question["names"]):
            # Before the provider's call. A framework or an MCP session may yet bring the tool.
            unknown = self._unknown()
            is_hopeless = unknown and (unknown in self._listed or not question["mayLearn"])
            return self.refuse(self._why_unknown(unknown)) if unknown and is_hopeless else {}
        if not (name := next((name for name in names if name in self.answers), None)):
            # This may be the very tool that a misspelt stub was meant for.
            return self.refuse(self._why_unknown(unknown)) if (unknown := self._unknown()) else {}
        if not question["canStub"]:
            return self.refuse(
                f"[E_STUB_UNKNOWN] {name} is a `with` block or a hand-off, which cannot be stubbed; stub a function"
            )
        self._known.add(name)
        answers = self.answers[name]
        places = [
            place
            for place, each in enumerate(answers)
            if not each.get("args") or _matches(question["args"], each["args"])
        ] or [place for place, each in enumerate(answers) if each.get("lenient")]
        if not places:
            names = list(question["args"]) if isinstance(question["args"], dict) else []
            return self.refuse(
                f"[E_STUB_UNMATCHED] no answer matches a call of {name}({', '.join(names)}), as its span shows."
                " Add an answer, perhaps with no `args`"
            )
        place = next((place for place in places if (name, place) not in self._used), places[-1])
        self._used.add((name, place))
        return {"answer": answers[place]}

    def problems(self, spans: Sequence[ReceivedSpan]) -> Iterator[str]:
        """Once the trace is whole."""
        yield from self._problems
        if self._problems:
            return
        if unknown := self._unknown():
            yield self._why_unknown(unknown)
        real = (span for span in spans if span.tool and STUBBED not in span.attributes)
        if span := next((span for span in real if self.stubs_any(names_of(span))), None):
            yield f"[E_STUB_UNKNOWN] the real {span.tool} ran out of Hajer's reach; stub the tool that leads there"
        for name, answers in self.answers.items():
            for place, answer in enumerate(answers):
                if "raises" in answer and not answer.get("lenient") and (name, place) not in self._used:
                    yield (
                        f"[E_STUB_UNUSED] {name} never raised {answer['raises']!r}, so that was not tested;"
                        " have the agent make the call, or remove the answer"
                    )

    def learn(self, names: Sequence[str]) -> None:
        self._known.update(names)

    def _unknown(self) -> str | None:
        return next((name for name in self.answers if name not in self._known), None)

    def _why_unknown(self, name: str) -> str:
        nearest = ", ".join(get_close_matches(name, self._known, 3, 0)) or "none"
        return (
            f"[E_STUB_UNKNOWN] Hajer cannot intercept {name} (the nearest that it can: {nearest}). Correct the"
            " name, or import the tool's module at the top of the provider. A `with` block or another service's tool"
            " cannot be stubbed"
        )


def _matches(value: Any, wanted: Any) -> bool:
    """An object may have more keys than are wanted."""
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(
            key in value and _matches(value[key], each) for key, each in wanted.items()
        )
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)
