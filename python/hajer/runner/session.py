"""The conversation with the host, from its greeting to the engine's exit."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hajer import protocol
from hajer.engine.convert import from_engine_span
from hajer.engine.launch import RunningEngine
from hajer.project.manifest import Manifest
from hajer.receiver.server import Receiver
from hajer.receiver.stubs import Stubs
from hajer.receiver.trace import Trace
from hajer.redaction import redactor_for
from hajer.runner.grading import Grading, as_read
from hajer.runner.results import Results
from hajer.settings import Settings
from hajer.spans.prices import UnknownCostError, charges_of, cost_of, load_prices_meanwhile
from hajer.spans.usage import model_calls

if TYPE_CHECKING:
    from hajer.recordings.store import Recordings

_LOOPBACK = (None, "127.0.0.1", "localhost", "::1")
_MAX_ENGINE_WARNINGS = 10
_POLL_SECONDS, _SLOW_IMPORT_SECONDS = 0.01, 0.3


class Session:
    def __init__(
        self,
        engine: RunningEngine,
        receiver: Receiver,
        recordings: "Recordings | None",
        settings: Settings,
        manifest: Manifest | None,
        wait_for_git: Callable[[], None],
    ) -> None:
        self._engine, self._receiver, self._settings, self._wait_for_git = engine, receiver, settings, wait_for_git
        self._store, self.recordings = receiver.traces, recordings
        self._grading = Grading(receiver.traces, manifest)
        self._traces: dict[str, Trace] = {}
        self._engine_warnings: dict[str, None] = {}
        # The questions about watched traces, by id, and the thread that answers them.
        self._watched: dict[int, protocol.Grade] = {}
        self._watcher: threading.Thread | None = None
        self._ended = threading.Event()
        self.redactor = redactor_for(settings)
        self.test_files: list[Path] = []
        self.node_version: str | None = None
        self.plan: protocol.Plan | None = None
        self.results: Results | None = None
        self.stop_reason: str | None = None
        self.finished = self.has_bad_input = False
        self._planned_at = 0.0

    def run(self, on_plan: Callable[[protocol.Plan], None], tick: Callable[[float], None]) -> None:
        start = time.monotonic()
        try:
            for message in self._engine.messages():
                if message:
                    getattr(self, f"_on_{message['kind']}")(message)
                    if message["kind"] == "plan":
                        on_plan(message)
                elif (
                    self._traces
                    and not (self.results or self.recordings)
                    and time.monotonic() - self._planned_at > _SLOW_IMPORT_SECONDS
                ):
                    load_prices_meanwhile()  # An app that imports so much calls a model, and this core is idle now.
                tick(time.monotonic() - start)
        finally:
            self._ended.set()

    def warnings(self) -> list[str]:
        found = [f"[W_ENGINE] {text}" for text in self._engine_warnings]
        found += self.recordings.warnings.values() if self.recordings else ()
        return found + (self.results.warnings() if self.results else [])

    def _on_hello(self, message: protocol.Hello) -> None:
        self.node_version = message["nodeVersion"]
        self._wait_for_git()
        self._engine.reply(message, None)

    def _on_files(self, message: protocol.Files) -> None:
        self.test_files = list(map(Path, message["files"]))

    def _on_configured(self, message: protocol.Configured) -> None:
        self.redactor = self.redactor.knowing(message["variables"])
        if self.recordings:
            self.recordings.redactor = self.recordings.redactor.knowing(message["variables"])

    def _on_listen(self, message: protocol.Listen) -> None:
        if message["host"] not in _LOOPBACK:
            self._warn("tracing.otlp.http.host is ignored: Hajer receives traces on 127.0.0.1 only")
        self._engine.reply(message, self._receiver.also_listen(message["port"]))

    def _on_warning(self, message: protocol.EngineWarning) -> None:
        self._warn(message["text"].strip())

    def _warn(self, text: str) -> None:
        if len(self._engine_warnings) < _MAX_ENGINE_WARNINGS:
            self._engine_warnings[text] = None

    def _on_plan(self, message: protocol.Plan) -> None:
        self._planned_at = time.monotonic()
        self.plan, self.results = message, Results(message, self._store, self._settings, self.redactor, self.recordings)

    def _on_begin(self, message: protocol.Begin) -> None:
        trace = self._traces[message["trace"]] = self._store.begin(message["trace"])
        self._grading.begin(trace, message)

    def _on_stub(self, message: protocol.Stub) -> None:
        self._traces[message["trace"]].stubs = Stubs(message["answers"], self._grading.listed.tools)
        self._engine.reply(message, None)

    def _on_spans(self, message: protocol.Spans) -> None:
        if trace := self._traces.get(message["trace"]):
            spans = [from_engine_span(trace.id, span) for span in message["spans"]]
            self._store.add_from_engine(trace, spans, message["source"])

    def _on_end(self, message: protocol.End) -> None:
        self._store.end(self._traces[message["trace"]], message)

    def _on_read(self, message: protocol.Read) -> None:
        spans = self._store.read(self._traces.get(message["trace"]) or Trace()).spans
        self._engine.reply(message, as_read(self.results.visible(spans) if self.results is not None else spans))

    def _on_grade(self, message: protocol.Grade) -> None:
        assert self.results is not None
        if message["need"] == "surely":
            self.results.asserted.add(self._traces[message["trace"]])
        if message["waits"]:
            self._watched[message["id"]] = message
            if not self._watcher:
                self._watcher = threading.Thread(target=self._watch, daemon=True)
                self._watcher.start()
        elif not self._try_to_grade(message):
            self._engine.reply(message, None)

    def _watch(self) -> None:
        pause = _POLL_SECONDS
        while not self._ended.wait(pause):
            start = time.monotonic()
            for id, question in self._watched.copy().items():
                if self._try_to_grade(question):
                    del self._watched[id]
            # With thousands watched, asking after each must not take the time that serving the others needs.
            pause = max(_POLL_SECONDS, min(10 * (time.monotonic() - start), 0.1))

    def _try_to_grade(self, question: protocol.Grade) -> bool:
        assert self.results is not None
        if graded := self._grading.grade(
            self._traces[question["trace"]], question, self.results.visible, self.redactor
        ):
            self._engine.reply(question, graded)
        return graded is not None

    def _on_price(self, message: protocol.Price) -> None:
        try:
            spans = self._store.read(self._traces[message["trace"]]).spans
            self._engine.reply(message, cost_of(charges_of(model_calls(spans))))
        except UnknownCostError as error:
            self._engine.reply(message, str(error))

    def _on_row(self, message: protocol.Row) -> None:
        assert self.results is not None
        self.results.add(message, self._traces.get(message["trace"] or ""))
        if self.recordings:
            self.recordings.end(f"{message['testIdx']}-{message['promptIdx']}", message["outcome"])

    def _on_step(self, message: protocol.Step) -> None:
        assert self.recordings
        self.recordings.begin(message)
        self._engine.reply(message, None)

    def _on_tie(self, message: protocol.Tie) -> None:
        assert self.recordings
        self.recordings.tie(message["row"], message["trace"])
        self._engine.reply(message, None)

    def _on_call(self, message: protocol.EngineCall) -> None:
        assert self.recordings
        self._engine.reply(message, self.recordings.answer(message["call"]))

    def _on_replays(self, message: protocol.AskReplays) -> None:
        assert self.recordings
        self._engine.reply(message, self.recordings.replays(message["row"]))

    def _on_stopped(self, message: protocol.Stopped) -> None:
        if not self.stop_reason:
            self.stop_reason, self.has_bad_input = message["message"], message["isBadInput"]
        self._engine.reply(message, None)

    def _on_finished(self, message: protocol.Finished) -> None:
        self.finished, self.stop_reason = True, self.stop_reason or message["problem"]
        self._engine.reply(message, None)
