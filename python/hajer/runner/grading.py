"""What the host needs to grade a test: its spans, what they could have shown, and the rulings on them."""

from collections import defaultdict
from collections.abc import Callable

from hajer.engine.convert import to_engine_spans
from hajer.project.manifest import Manifest
from hajer.protocol import Begin, Grade, Graded, Ruling
from hajer.receiver.sight import Listed
from hajer.receiver.store import TraceStore
from hajer.receiver.trace import REFUSAL, Trace
from hajer.redaction import Redactor
from hajer.runner.rulings import Rulings, Turn, turn_of
from hajer.spans.model import ReceivedSpan

# Applies the suite's `redactAttributes`, and folds echoes.
_Visible = Callable[[list[ReceivedSpan]], list[ReceivedSpan]]


def as_read(spans: list[ReceivedSpan]) -> Graded:
    return {
        "spans": to_engine_spans(spans),
        "rulings": [],
        "sight": {"tools": [], "unseen": []},
        "problem": None,
        "contested": [],
        "contest": None,
    }


class Grading:
    def __init__(self, store: TraceStore, manifest: Manifest | None) -> None:
        self._store = store
        self.listed = Listed(manifest.tools, manifest.answers) if manifest else Listed()
        self._rulings = Rulings(manifest.obligations if manifest else ())
        # With rules: each test's workflow and its conversation's tests, and the turns that later ones will need.
        self._places: dict[Trace, tuple[str | None, list[Trace]]] = {}
        self._conversations: defaultdict[str, list[Trace]] = defaultdict(list)
        self._turns: dict[Trace, Turn] = {}

    def begin(self, trace: Trace, message: Begin) -> None:
        if self._rulings:
            tests = self._conversations[message["conversation"]] if message["conversation"] else []
            self._places[trace] = (message["workflow"], tests)
            if message["conversation"]:
                tests.append(trace)

    def grade(self, trace: Trace, question: Grade, visible: _Visible, redactor: Redactor) -> Graded | None:
        """None while it, or with rules an earlier turn, is watched."""
        workflow, tests = self._places.get(trace, (None, []))
        earlier = tests[: tests.index(trace)] if tests else []
        for each in (each for each in earlier if each not in self._turns and each.end):
            if not self._read(each, question, visible):
                return None
        if not (found := self._read(trace, question, visible)):
            return None
        graded, spans, turn = found
        graded["rulings"] = [_stub_ruling(problem) for problem in self._store.stub_problems(trace, spans)]
        if workflow and turn:
            turns = [self._turns[each] for each in earlier if each in self._turns]
            graded["rulings"] += self._rulings.of(workflow, [*turns, turn], redactor)
        return graded

    def _read(
        self, trace: Trace, question: Grade, visible: _Visible
    ) -> tuple[Graded, list[ReceivedSpan], Turn | None] | None:
        if not (reading := self._store.grade(trace, question)):
            return None
        raw = reading.spans + [span for span, _ in reading.contested]
        graded = as_read(spans := visible(raw))
        graded["problem"], graded["contested"] = reading.problem, [span.span_id for span, _ in reading.contested]
        graded["contest"] = next((REFUSAL + why for _, why in reading.contested), None)
        if question["need"] != "untraced":
            graded["sight"] = self._store.sight(trace, raw, self.listed)
        turn = turn_of(spans, graded) if self._rulings else None
        if turn and self._places[trace][1]:
            turn = self._turns.setdefault(trace, turn)
        return graded, spans, turn


def _stub_ruling(problem: str) -> Ruling:
    return {"type": "hajer:stub", "metric": None, "passed": False, "reason": problem}
