"""The conversation with the extension, from its greeting to the engine's exit."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from hajer.engine.convert import from_engine_span, to_engine_span
from hajer.engine.launch import Message, RunningEngine
from hajer.receiver.server import Receiver
from hajer.receiver.store import Patience
from hajer.receiver.trace import Trace
from hajer.redaction import redactor_for
from hajer.runner.results import Results, name_tests
from hajer.settings import Settings

_LOOPBACK = (None, "127.0.0.1", "localhost", "::1")
_MAX_ENGINE_WARNINGS = 10


class Session:
    def __init__(
        self, engine: RunningEngine, receiver: Receiver, settings: Settings, greet: Callable[[], Message]
    ) -> None:
        self._engine, self._receiver, self._settings, self._greet = engine, receiver, settings, greet
        self._store = receiver.traces
        self._traces: dict[str, Trace] = {}
        self._engine_warnings: dict[str, None] = {}
        self._unsound: set[str] = set()
        self._unsound_tests: list[str] = []
        self.redactor = redactor_for(settings)
        self.test_files: list[Path] = []
        self.node_version: str | None = None
        self.plan: Message | None = None
        self.results: Results | None = None
        self.stop_reason: str | None = None
        self.finished = False

    def run(self, on_plan: Callable[[Message], None], tick: Callable[[float], None]) -> None:
        start = time.monotonic()
        for message in self._engine.messages():
            if message:
                getattr(self, f"_on_{message['kind']}")(message)
                if message["kind"] == "plan":
                    on_plan(message)
            tick(time.monotonic() - start)

    def warnings(self) -> list[str]:
        found = [f"[W_ENGINE] {text}" for text in self._engine_warnings]
        if self._unsound_tests:
            found.append(
                f"[W_TRACE_BROKEN] {name_tests(self._unsound_tests)}: graded as promptfoo would, on a trace that may"
                " lack the application's spans; add metadata.hajer to have such a test refused"
            )
        return found + (self.results.warnings() if self.results else [])

    def _on_hello(self, message: Message) -> None:
        self.node_version = message["nodeVersion"]
        self._engine.reply(message, self._greet())

    def _on_files(self, message: Message) -> None:
        self.test_files = list(map(Path, message["files"]))

    def _on_variables(self, message: Message) -> None:
        """Only the engine reads .env files and a suite's `env:`."""
        self.redactor = self.redactor.knowing(message["variables"])

    def _on_listen(self, message: Message) -> None:
        problem = self._receiver.also_listen(message["port"])
        if message["host"] not in _LOOPBACK:
            self._on_warning({"text": "tracing.otlp.http.host is ignored: Hajer receives traces on 127.0.0.1 only"})
        self._engine.reply(message, {"problem": problem})

    def _on_warning(self, message: Message) -> None:
        if len(self._engine_warnings) < _MAX_ENGINE_WARNINGS:
            self._engine_warnings[message["text"].strip()] = None

    def _on_plan(self, message: Message) -> None:
        self.plan, self.results = message, Results(message, self._store, self._settings, self.redactor)

    def _on_begin(self, message: Message) -> None:
        self._traces[message["trace"]] = self._store.begin(message["trace"])

    def _on_end(self, message: Message) -> None:
        trace = self._traces[message["trace"]]
        for span in message["spans"]:
            # Only a span that was made inside the engine says whether it is the engine's own.
            by_engine, received = span.get("byEngine"), from_engine_span(message["trace"], span)
            self._store.add_local(trace, received, remote=by_engine is None, application=not by_engine)
        trace.engine_ids.update(message["parents"])
        self._store.end(trace, message["reports"], cached=message["cached"], fetched=message["fetched"])

    def _on_spans(self, message: Message) -> None:
        self._send_trace(message, grading=False)

    def _on_grade(self, message: Message) -> None:
        trace = self._traces[message["trace"]]
        if trace.is_whole or trace.loss or trace.cached or not message["waits"]:
            self._send_trace(message, grading=True)
            return
        # The user's polling settings may lengthen the wait, but never shorten it.
        missing_span = self._settings.trace_flush_timeout_ms / 1000 if message["required"] else None
        polls, stable, pause = max(message["polls"], 6), max(message["stablePolls"], 2), max(message["pollMs"], 250)

        def settle_and_send() -> None:
            self._store.settle(trace, Patience(polls, stable, pause / 1000, missing_span))
            self._send_trace(message, grading=True)

        threading.Thread(target=settle_and_send, daemon=True).start()

    def _send_trace(self, question: Message, *, grading: bool) -> None:
        trace = self._traces.get(question["trace"]) or Trace()
        spans, problem = self._store.read(trace, grading=grading)
        if problem and question.get("reads") and not question["required"]:
            self._unsound.add(question["trace"])
        shown = self.results.visible(spans) if self.results is not None else spans
        self._engine.reply(question, {"spans": [to_engine_span(span) for span in shown], "problem": problem})

    def _on_row(self, message: Message) -> None:
        assert self.results is not None
        result = self.results.add(message, self._traces.get(message["trace"]))
        if message["trace"] in self._unsound:
            self._unsound_tests.append(result["testCaseId"])

    def _on_stopped(self, message: Message) -> None:
        self.stop_reason = self.stop_reason or message["message"]
        self._engine.reply(message, None)

    def _on_finished(self, message: Message) -> None:
        self.finished, self.stop_reason = True, self.stop_reason or message.get("problem")
        self._engine.reply(message, None)
