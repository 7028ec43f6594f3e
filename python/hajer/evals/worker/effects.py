"""Whether a fork of this process would be as good as a process that did the same imports for itself.

That holds if the application's own top-level code changed nothing outside the process and drew nothing that should be
each process's own, and if the process now holds nothing that a fork loses or shares.
"""

from __future__ import annotations

import contextlib
import gc
import inspect
import operator
import os
import random
import re
import signal
import sys
import threading
from typing import TYPE_CHECKING, Any, Callable  # noqa: UP035

from .libraries import STANDARD, is_users
from .template import fork

if TYPE_CHECKING:
    from types import FrameType

# Python's audit events.
_OUTSIDE = re.compile(
    r"sqlite3\.connect|subprocess\.Popen|os\.(system|fork|forkpty|posix_spawn|mkdir|remove|rename|truncate)"
    r"|socket\.(bind|connect|getaddrinfo|sendto)|(shutil|tempfile)\..*"
)
_HARMLESS = ("uname", ":memory:", os.devnull)
_READS = ("open", "os.listdir", "os.scandir")
_RANDOM = ((os, "getpid"), (random.Random, "seed"), *((random, name) for name in random.__all__ if name.islower()))
_ENTROPY = ((os, "urandom"), (random, "_urandom"))
# Allocations between collections. What an import makes it keeps, and a framework makes thousands of objects a call.
_WHILE_IMPORTING, _WHILE_SERVING = 200_000, 10_000
_FORK = getattr(os, "fork", None)


class _StandIn:
    """An app may keep it, so like the builtin or bound method that it stands for, it pickles and does not bind."""

    def __init__(self, call: Callable[..., Any], original: Any) -> None:
        self._call, self.__wrapped__ = call, original

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, ([self.__wrapped__], 0)


class Effects:
    """Watches the imports in its block. `host` is the process that would ask for forks, or None if none are wanted."""

    def __init__(self, host: int | None) -> None:
        self._found: str | None = None
        if host is None:
            self._found = "HAJER_EVAL_FORK is off"
        elif not os.path.isdir("/proc/self/fdinfo") or host != os.getppid():
            self._found = "only a Python that the engine starts directly, on Linux, is forked"
        # The libraries' own generators, which would give each fork the same numbers.
        self._unseeded: set[random.Random] = set()
        self.reads: set[str] = set()
        self._patches: list[tuple[object, str, object, object]] = []
        self._is_open = False
        gc.set_threshold(_WHILE_SERVING)
        if not self._found:
            sys.addaudithook(lambda event, arguments: self._audit(event, arguments) if self._is_open else None)

    def __enter__(self) -> Effects:
        self._threshold = gc.get_threshold()[0]
        gc.set_threshold(_WHILE_IMPORTING)
        if not self._found:
            self._files, self._is_open = _open_files(), True
            for owner, name in _RANDOM:
                self._after(owner, name, lambda *_: self._note("uses randomness or its process id", _direct_caller))
            for owner, name in _ENTROPY:
                self._after(owner, name, lambda *_: self._note("makes a random id", _id_maker))
            self._after(random.Random, "seed", self._note_seed)
            self._after(random, "seed", self._note_shared_seed)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        while self._patches:
            owner, name, original, wrapper = self._patches.pop()
            if getattr(owner, name) is wrapper:
                setattr(owner, name, original)
        if gc.get_threshold()[0] == _WHILE_IMPORTING:
            gc.set_threshold(self._threshold)
        gc.freeze()

    def obstacle(self) -> str | None:
        if self._found:
            return self._found
        if _numpy_was_used():
            return "the import seeds numpy's generator, or draws from it"
        if "torch" in sys.modules:
            return "PyTorch does not tell whether it was seeded"
        if os.fork is not _FORK or any(signal.getitimer(each)[0] for each in range(3)):
            return "the import patches os.fork, or sets an alarm"
        return _held_file(self._files) or _shared_memory() or _children() or _lost_thread()

    def reseed(self) -> None:
        """In a fork. Python does it for `random` itself."""
        for generator in self._unseeded:
            generator.seed()
        if numpy := sys.modules.get("numpy.random"):
            numpy.seed()

    def _after(self, owner: Any, name: str, note: Callable[..., None]) -> None:
        original = getattr(owner, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            if self._is_open:
                note(*args, *kwargs.values())
            return result

        wrapper = call if isinstance(owner, type) else _StandIn(call, original)
        setattr(owner, name, wrapper)
        self._patches.append((owner, name, original, wrapper))

    def _note_seed(self, generator: random.Random, seed: object = None, *_: object) -> None:
        (self._unseeded.add if seed is None else self._unseeded.discard)(generator)

    def _note_shared_seed(self, *_: object) -> None:
        self._found = self._found or "the import seeds `random`"

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not (event in _READS or _OUTSIDE.fullmatch(event)):
            return
        target = arguments[0] if arguments else None
        flags = arguments[2] if event == "open" else 0
        if event in _READS and not flags & (os.O_WRONLY | os.O_RDWR):
            if isinstance(target, (str, os.PathLike)) and _application_frame(_importer):
                self.reads.add(os.path.abspath(target))
        # A log is appended to by any number of processes alike.
        elif not (flags & os.O_APPEND or target in _HARMLESS or (event == "os.mkdir" and os.path.isdir(target or ""))):
            self._note("writes a file" if event == "open" else f"calls {event}", _importer)

    def _note(self, deed: str, is_answerable: Callable[[FrameType], bool]) -> None:
        if not self._found and (frame := _application_frame(is_answerable)):
            self._found = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno} {deed}"


def _application_frame(is_answerable: Callable[[FrameType], bool]) -> FrameType | None:
    """The nearest such frame, if it is the app's."""
    frame = inspect.currentframe()
    while frame and not is_answerable(frame):
        frame = frame.f_back
    return frame if frame and is_users(frame) else None


def _id_maker(frame: FrameType) -> bool:
    """OpenTelemetry's id of the service instance only labels spans."""
    return _importer(frame) or str(frame.f_globals.get("__name__")).startswith("opentelemetry.")


def _importer(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" or frame.f_code.co_filename.startswith("<frozen importlib")


def _direct_caller(frame: FrameType) -> bool:
    """Past `uuid`, `secrets` and their like. A log record's process id is nobody's identity."""
    file = frame.f_code.co_filename
    is_passed = file == __file__ or (os.path.dirname(file) + os.sep == STANDARD)
    return _importer(frame) or not is_passed


def _numpy_was_used() -> bool:
    with contextlib.suppress(AttributeError):
        if not (numpy := sys.modules.get("numpy.random")):
            return False
        bits = numpy.get_bit_generator()
        return bool(bits.seed_seq is None or str(type(bits)(bits.seed_seq).state) != str(bits.state))
    return True


def _open_files() -> dict[str, str]:
    found = {}
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # One of them is the listing's own.
            found[number] = os.readlink(f"/proc/self/fd/{number}")
    return found


def _held_file(before: dict[str, str]) -> str | None:
    """Forks would share its offset, its lock or its other end."""
    for number, name in _open_files().items():
        if name not in before.values():
            with open(f"/proc/self/fdinfo/{number}") as stream:
                facts = stream.read()
            if "lock:" in facts or not int(facts.partition("flags:")[2].split()[0], 8) & os.O_APPEND:
                return f"the import leaves {name} open"
    return None


def _shared_memory() -> str | None:
    with open("/proc/self/maps", "rb") as stream:
        return "the import makes shared memory" if b" rw-s " in stream.read() else None


def _children() -> str | None:
    with contextlib.suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return "the import leaves a child process"
    return None


def _lost_thread() -> str | None:
    """A trial tells, since a library may stop its threads for a fork, or start them again in the child."""
    if len(os.listdir("/proc/self/task")) == 1:
        return None
    names = _thread_names()
    if not (pid := fork()):
        os._exit(_thread_names() != names)
    is_lost = os.waitpid(pid, 0)[1] or len(os.listdir("/proc/self/task")) != len(names)
    return "the import leaves a thread running" if is_lost else None


def _thread_names() -> list[str]:
    return sorted(thread.name for thread in threading.enumerate())
