"""A run's recordings: whose each model call is, and what it is answered with."""

import itertools
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from hajer.errors import HajerError
from hajer.protocol import CallQuestion, CallReply, Replays, Step
from hajer.recordings.folder import Folder
from hajer.recordings.recording import Call, Recording
from hajer.recordings.request import ModelRequest, differences
from hajer.recordings.response import credential_in, has_failed, refusal
from hajer.redaction import Redactor
from hajer.text import counted

_MOST_NAMESAKES = 20
_UNREADABLE = "its body is over 20 MiB, a stream, or an upload to Gemini's Files API; send it inline, or run it live"
_HALF_LIVE = (
    "it builds on what the model's server holds, and the calls before it were replayed; delete the recordings of this"
    " test and of its conversation, and run `hajer eval --record`"
)


@dataclass
class _ServerState:
    """What a test, or a conversation, has asked the model's server to remember."""

    last_digest: str = ""
    is_replayed: bool = False


@dataclass
class _Caller:
    """A row of the suite, or all that belongs to no test."""

    recording: Recording
    name: str
    conversation: str = ""
    # How often it has had each request. Each process that imports the app makes the shared calls anew.
    taken: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    is_replayed: bool = False
    miss: str | None = None


class Recordings:
    """Safe from any thread. `whose` gives a process's call its test's trace, from its owner and its parent."""

    def __init__(
        self,
        folder: Folder,
        ignored: Sequence[str],
        redactor: Redactor,
        whose: Callable[[str, str], str],
        *,
        records: bool,
    ) -> None:
        self.redactor, self.folder, self._whose, self.records = redactor, folder, whose, records
        self._ignored = [re.compile(pattern) for pattern in ignored]
        self._lock, self._tickets = threading.Lock(), itertools.count(1)
        self._shared = _Caller(Recording(folder.file_for("_shared", None), self._head({})), "a call outside any test")
        self._recordings = {self._shared.recording.file: self._shared.recording}
        # By its row's key, and by its trace's id.
        self._callers: dict[str, _Caller] = {}
        self._live: dict[int, tuple[_Caller, ModelRequest]] = {}
        self._states: defaultdict[tuple[str, str], _ServerState] = defaultdict(_ServerState)
        self._has_unbegun_rows = False
        # By the caller's name and the request's digest.
        self.warnings: dict[tuple[str, str], str] = {}
        self.counts: Counter[str] = Counter()

    def begin(self, step: Step) -> None:
        identity = {"test": step["test"], **step["identity"]}
        file = self.folder.file_for(self.redactor.text(step["title"], 200), identity)
        with self._lock:
            recording = self._recordings.setdefault(file, Recording(file, self._head(identity)))
            self._callers[step["row"]] = _Caller(
                recording, f'test "{step["title"] or step["test"]}"', step["conversation"] or step["row"]
            )

    def tie(self, row: str, trace: str) -> None:
        self._callers[trace] = self._callers[row]

    def answer(self, question: CallQuestion) -> CallReply:
        if "response" in question:
            return self._keep(question)
        request = ModelRequest(question, self._ignored)
        caller = (
            self._callers.get(self._whose(question["owner"], question["parent"]))
            or self._callers.get(question["row"])
            or self._shared
        )
        is_recorded = request.is_model_call and not question.get("isTheApp")
        if not (is_recorded or (request.has_placeholder and request.names_a_model)):
            # Such as a framework's own traces, which it would not have sent without a key.
            return {"response": refusal(401, "there is no key under --replay")} if request.has_placeholder else {}
        with self._lock:
            try:
                process = self._process(caller, question)
                taken, state = caller.taken[process], _ServerState()
                if request.is_stateful:
                    state = self._states[caller.conversation, process]
                    request.follow(state.last_digest)
                    state.last_digest = request.digest
                if is_recorded and request.is_readable and (call := caller.recording.take(request.digest, taken)):
                    state.is_replayed = True
                    return self._replayed(caller, call)
                if self.records and not state.is_replayed:
                    self._live[ticket := next(self._tickets)] = (caller, request)
                    self._warn(caller, request, "it failed, so a replay will miss it; record again")
                    return {"ticket": ticket}
                problem = (
                    _HALF_LIVE
                    if self.records
                    else self._miss(caller, request, taken)
                    if is_recorded
                    else "it is no API that Hajer records"
                )
            except HajerError as error:
                problem = str(error)
            message = f"[E_REPLAY_MISS] {self.redactor.text(request.endpoint, 200)} cannot be replayed: {problem}"
            caller.miss = caller.miss or message
            return {"response": refusal(400, message)}

    def replays(self, row: str) -> Replays:
        """Any test may rest on what was asked outside all of them."""
        callers = [self._callers.get(row, self._shared), self._shared]
        return {"isReplayed": any(each.is_replayed for each in callers), "miss": callers[0].miss or callers[1].miss}

    def end(self, row: str, outcome: str) -> None:
        """Saves at once, so that an interrupted run keeps what it has paid for."""
        with self._lock:
            if caller := self._callers.get(row):
                caller.recording.has_passed |= outcome == "passed"
                caller.recording.has_failed |= outcome != "passed" or bool(caller.miss)
                caller.recording.save()
            else:
                self._has_unbegun_rows = True

    def close(self, *, prunes: bool, is_gone: Callable[[str], bool]) -> None:
        """`is_gone` says of another suite's path whether its recordings are of no more use.

        A test that did not pass may have stopped short of its calls, as for want of a key, so it keeps them all.
        """
        prunes = prunes and not self._has_unbegun_rows
        with self._lock:
            self._shared.recording.has_failed = any(each.has_failed for each in self._recordings.values())
            for recording in self._recordings.values():
                if prunes and recording.used and not recording.has_failed:
                    recording.drop_unused()
                recording.save()
            if prunes:
                wanted = {file for file, each in self._recordings.items() if each.used or each.has_failed}
                self.counts["removed"] = self.folder.remove(
                    lambda file, suite: file not in wanted if suite == self.folder.suite else is_gone(suite)
                )

    def _head(self, identity: dict[str, object]) -> dict[str, object]:
        return {"suite": self.folder.suite} | {name: self.redactor.value(each, 200) for name, each in identity.items()}

    def _process(self, caller: _Caller, question: CallQuestion) -> str:
        return question["process"] if caller is self._shared else ""

    def _warn(self, caller: _Caller, request: ModelRequest, problem: str) -> None:
        warning = f"[W_NOT_RECORDED] {caller.name}: {request.endpoint} was not saved, since {problem}"
        self.warnings[caller.name, request.digest] = self.redactor.text(warning, 2048)

    def _replayed(self, caller: _Caller, call: Call) -> CallReply:
        caller.is_replayed = True
        self.counts["replayed"] += 1
        return {"response": call.response}

    def _keep(self, question: CallQuestion) -> CallReply:
        (caller, request), response = self._live.pop(question["ticket"]), question["response"]
        if has_failed(response):
            # The server took nothing in, so a second try must match as the first would.
            for state in (each for each in self._states.copy().values() if each.last_digest == request.digest):
                state.last_digest = request.earlier
            return {}
        redactor = self.redactor.knowing(
            question["environment"] | {f"{n}_API_KEY": key for n, key in enumerate(request.keys)}
        )
        if not request.is_readable or response["body"] is None:
            problem = _UNREADABLE
        elif category := credential_in(response, redactor):
            problem = f"its response holds a credential ({category}); use a made-up value that does not look like one"
        else:
            call = Call(request.shown(redactor), response, question["ticket"])
            with self._lock:
                taken = caller.taken[self._process(caller, question)]
                self.warnings.pop((caller.name, request.digest), None)
                # Another test with this file has had an answer meanwhile, and a replay would give that one.
                if other := caller.recording.take(request.digest, taken):
                    return self._replayed(caller, other)
                caller.recording.add(request.digest, call, taken)
                caller.recording.key_variables |= request.key_variables(question["environment"])
                self.counts["recorded"] += 1
            return {}
        self._warn(caller, request, problem)
        return {}

    def _miss(self, caller: _Caller, request: ModelRequest, taken: Counter[str]) -> str:
        recording, fix = caller.recording, "run `hajer eval --record`"
        if not request.is_readable:
            return _UNREADABLE
        if times := taken[request.digest]:
            return f"this request is recorded {counted(times, 'time')}, and was sent once more; {fix}"
        namesakes = [] if recording.calls else self.folder.namesakes(recording.file)[:_MOST_NAMESAKES]
        others = [recording, *(Recording(file, {}) for file in namesakes)]
        calls = [(digest, call) for each in others for digest, same in each.calls.items() for call in same]
        subject = f"{caller.name} has no recording" + " of it" * bool(recording.calls)
        if not calls or any(digest == request.digest for digest, _ in calls):
            return f"{subject} for this variant, provider, prompt and repeat in {self.folder}; {fix}"
        unused = [call.request for digest, call in calls if not taken[digest]] or [call.request for _, call in calls]
        return f"{subject}; {fix}. {differences(request.shown(self.redactor), unused)}"
