"""A run's recordings: whose each model call is, and what it is answered with."""

import itertools
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hajer.errors import HajerError
from hajer.protocol import CallQuestion, CallReply, Replays, Step
from hajer.recordings.folder import Folder
from hajer.recordings.recording import Call, Recording
from hajer.recordings.request import ModelRequest, differences
from hajer.recordings.response import credential_in, has_failed, refusal
from hajer.redaction import Redactor
from hajer.text import counted

_MOST_NAMESAKES = 20
_UNREADABLE = "its body is over 20 MiB, or is a stream that cannot be read twice"


@dataclass
class _Caller:
    """A row of the suite, or all that belongs to no test."""

    recording: Recording
    name: str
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
        self.warnings: dict[str, None] = {}
        self.counts: Counter[str] = Counter()

    def begin(self, step: Step) -> None:
        identity = {"test": step["test"], **step["identity"]}
        file = self.folder.file_for(self.redactor.text(step["title"], 200), identity)
        with self._lock:
            recording = self._recordings.setdefault(file, Recording(file, self._head(identity)))
            self._callers[step["row"]] = _Caller(recording, f'test "{step["title"] or step["test"]}"')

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
                taken = self._taken(caller, question)
                if is_recorded and request.is_readable and (call := caller.recording.take(request.digest, taken)):
                    return self._replayed(caller, call)
                if self.records:
                    self._live[ticket := next(self._tickets)] = (caller, request)
                    return {"ticket": ticket}
                problem = self._miss(caller, request, taken) if is_recorded else "it is no API that Hajer records"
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
        if caller := self._callers.get(row):
            with self._lock:
                caller.recording.has_passed |= outcome == "passed"
                caller.recording.was_cut_short |= outcome == "errored"
                caller.recording.save()

    def close(self, *, prunes: bool, is_gone: Callable[[str], bool]) -> None:
        """`is_gone` says of another suite's path whether its recordings are of no more use."""
        with self._lock:
            self._shared.recording.was_cut_short = any(each.was_cut_short for each in self._recordings.values())
            for recording in self._recordings.values():
                if prunes and recording.used and not recording.was_cut_short:
                    recording.drop_unused()
                recording.save()
            if prunes:
                wanted = {file for file, each in self._recordings.items() if each.used or each.was_cut_short}
                self.counts["removed"] = self.folder.remove(
                    lambda file, suite: file not in wanted if suite == self.folder.suite else is_gone(suite)
                )

    def _head(self, identity: dict[str, object]) -> dict[str, object]:
        return {"suite": self.folder.suite} | {name: self.redactor.value(each, 200) for name, each in identity.items()}

    def _taken(self, caller: _Caller, question: CallQuestion) -> Counter[str]:
        return caller.taken[question["process"] if caller is self._shared else ""]

    def _replayed(self, caller: _Caller, call: Call) -> CallReply:
        caller.is_replayed = True
        self.counts["replayed"] += 1
        return {"response": call.response}

    def _keep(self, question: CallQuestion) -> CallReply:
        (caller, request), response = self._live.pop(question["ticket"]), question["response"]
        if has_failed(response):
            return {}
        redactor = self.redactor.knowing(
            question["environment"] | {f"{n}_API_KEY": key for n, key in enumerate(request.keys)}
        )
        if not request.is_readable or response["body"] is None:
            problem = _UNREADABLE
        elif category := credential_in(response, redactor):
            problem = f"its response holds a credential ({category}); keep that out of the model's sight"
        else:
            call = Call(request.shown(redactor), response, question["ticket"])
            with self._lock:
                taken = self._taken(caller, question)
                # Another test with this file has had an answer meanwhile, and a replay would give that one.
                if other := caller.recording.take(request.digest, taken):
                    return self._replayed(caller, other)
                caller.recording.add(request.digest, call, taken)
                caller.recording.key_variables |= request.key_variables(question["environment"])
                self.counts["recorded"] += 1
            return {}
        self.warnings[f"[W_NOT_RECORDED] {caller.name}: {request.endpoint} was not saved, since {problem}"] = None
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
            return f"{subject} for this variant, provider, prompt and repeat in {_near(self.folder.path)}; {fix}"
        unused = [call.request for digest, call in calls if not taken[digest]] or [call.request for _, call in calls]
        return f"{subject}; {fix}. {differences(request.shown(self.redactor), unused)}"


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
