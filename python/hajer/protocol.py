"""Every message between the command, the host inside the engine, and a provider's worker. See docs/protocol.md.

`scripts/protocol-types` writes js/host/protocol.d.ts from this file.
"""

import os
import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

# The command to the host, once, on its standard input.


class ReplayOptions(TypedDict):
    """`REPLAY_SITE`, `MODEL_PATH`, `MODEL_SDK` and `PLACEHOLDER_KEY`."""

    site: str
    path: str
    sdk: str
    placeholder: str


class Options(TypedDict):
    python: str
    project: str
    # The worker's script.
    worker: str
    forks: bool
    # Under --debug, the descriptors of the command's standard input, output and error.
    terminal: list[int] | None
    check: bool
    verbose: bool
    workflow: str | None
    obligations: list[str]
    # By workflow, the ids of its obligations that have rules.
    ruled: dict[str, list[str]]
    # The ids or descriptions that --test names.
    tests: list[str]
    # The keys of the tests to run again.
    only: list[str] | None
    shard: list[int] | None
    # Set when several suites run.
    outputSuffix: str | None
    takenOutputs: list[str]
    wantedPort: int
    # Set under --record and --replay.
    replay: ReplayOptions | None


# The host to the command, on the channel. A message with an `id` is a question, and gets one answer.


class EngineSpan(TypedDict):
    """As promptfoo's assertions read it, with times in milliseconds."""

    spanId: str
    parentSpanId: NotRequired[str]
    name: str
    startTime: float
    endTime: NotRequired[float]
    attributes: dict[str, Any]
    statusCode: NotRequired[int]
    statusMessage: NotRequired[str]
    # From the command: the name of the tool that the span calls, and the attribute that holds its arguments.
    tool: NotRequired[str | None]
    argumentsKey: NotRequired[str]


class Hello(TypedDict):
    """Answered once git has been read."""

    kind: Literal["hello"]
    id: int
    nodeVersion: str


class Configured(TypedDict):
    kind: Literal["configured"]
    # Only the engine reads .env files and a suite's `env:`.
    variables: dict[str, Any]


class Files(TypedDict):
    """Where the suite's tests come from, told before they are read."""

    kind: Literal["files"]
    files: list[str]


class Listen(TypedDict):
    """Answered with why the receiver cannot take that port too, or null."""

    kind: Literal["listen"]
    id: int
    port: int
    host: str | None


class EngineWarning(TypedDict):
    kind: Literal["warning"]
    text: str


class PlannedTest(TypedDict):
    position: int
    id: str | None
    # The id, or for a test without one a digest that survives reordering.
    key: str
    description: str | None
    hajer: dict[str, Any] | None
    rows: int
    repeat: int


class Plan(TypedDict):
    kind: Literal["plan"]
    evalId: str
    description: str | None
    providerIds: list[str]
    errors: list[str]
    warnings: list[str]
    tests: list[PlannedTest]
    # The count and digest of the tests before --failed and --shard.
    matching: int
    selection: str
    repeat: int
    filters: list[str]
    outputs: list[str]
    hiddenAttributes: list[Any]


class Begin(TypedDict):
    kind: Literal["begin"]
    trace: str
    workflow: str | None
    # The same for each turn of one repeat of a conversation.
    conversation: str | None


class Answer(TypedDict, total=False):
    args: dict[str, Any]
    returns: Any
    raises: str
    delayMs: float
    lenient: bool


class Stub(TypedDict):
    """Answered once the test's processes can ask for these answers."""

    kind: Literal["stub"]
    id: int
    trace: str
    answers: dict[str, list[Answer]]


# Where a call ran: in a worker that reports on it, in one without Hajer, in the engine with its tools, nowhere
# since it was cached, or elsewhere. One that crashed or timed out was stopped.
Runner = Literal["worker", "bare worker", "engine", "cache", "service", "stopped"]


class End(TypedDict):
    kind: Literal["end"]
    trace: str
    runner: Runner
    # The tools that the engine runs itself for this provider.
    tools: list[str]
    # Whether the suite has a `tracing.provider`.
    fetches: bool
    # The ids of the engine's spans around the test and the provider.
    parents: list[str]


class Spans(TypedDict):
    """Made in the engine by promptfoo or by the user's JavaScript, or fetched from the suite's `tracing.provider`."""

    kind: Literal["spans"]
    trace: str
    source: Literal["promptfoo", "application", "fetched"]
    spans: list[EngineSpan]


class Read(TypedDict):
    """Answered at once with a `Graded` of the spans so far."""

    kind: Literal["read"]
    id: int
    trace: str


class Grade(TypedDict):
    """Answered with a `Graded`. While the trace is watched, it is answered with null unless it `waits`."""

    kind: Literal["grade"]
    id: int
    trace: str
    waits: bool
    # How much the test needs its trace: an assertion reads it, a script may, or a script would have none on promptfoo.
    need: Literal["surely", "perhaps", "untraced"]
    # The least wait for a service that promptfoo's own settings ask for.
    leastMs: int


class TracedTool(TypedDict):
    """A tool whose calls a process would trace."""

    name: str
    aliases: list[str]
    id: NotRequired[str]
    layer: str
    # Each name with the names inside its value. Null where any name may occur.
    parameters: dict[str, Any] | None
    defaults: dict[str, Any]


class KnownTool(TypedDict):
    tool: TracedTool
    # Why this trace may lack a call of it all the same, with the fix.
    doubt: str | None


class Sight(TypedDict):
    """What a trace could have shown."""

    tools: list[KnownTool]
    # The tools that the model asked for and that nothing traces.
    unseen: list[str]


class Ruling(TypedDict):
    """An assertion that the command has decided: a rule's finding, or what went wrong with a stub."""

    type: str
    metric: str | None
    passed: bool
    reason: str


class Graded(TypedDict):
    rulings: list[Ruling]
    spans: list[EngineSpan]
    sight: Sight
    # Why the trace is broken.
    problem: str | None
    # The ids of those spans that may be another test's, and what to say if they decide an assertion.
    contested: list[str]
    contest: str | None


class Price(TypedDict):
    """Asked once the trace is graded. Answered with its model calls' cost, or with why that is not known."""

    kind: Literal["price"]
    id: int
    trace: str


class RowAssertion(TypedDict):
    type: NotRequired[Any]
    metric: NotRequired[Any]
    weight: NotRequired[Any]
    passed: bool
    score: NotRequired[Any]
    reason: str
    isMember: bool
    checked: NotRequired[Any]


class RowProvider(TypedDict):
    id: str
    label: str | None


class Row(TypedDict):
    """A field of type Any holds whatever the user's provider or assertion gave."""

    kind: Literal["row"]
    position: int
    testIdx: int
    promptIdx: int
    provider: RowProvider
    prompt: Any
    vars: dict[str, Any]
    outcome: Literal["passed", "failed", "errored"]
    score: NotRequired[Any]
    error: str | None
    assertions: list[RowAssertion]
    latencyMs: NotRequired[Any]
    tokenUsage: NotRequired[Any]
    cost: NotRequired[Any]
    trace: str | None
    output: NotRequired[Any]


class Stopped(TypedDict):
    """The run cannot go on."""

    kind: Literal["stopped"]
    id: int
    message: str
    isBadInput: bool


class Finished(TypedDict):
    """The answer shows that every row was read."""

    kind: Literal["finished"]
    id: int
    problem: str | None


class Step(TypedDict):
    """Under --record and --replay, before a row's hooks run."""

    kind: Literal["step"]
    id: int
    # `<testIdx>-<promptIdx>`
    row: str
    # The test's key, and its id or description.
    test: str
    title: str
    # What sets the row apart from its test's others, wherever it stands in the suite.
    identity: dict[str, Any]
    conversation: str | None


class Tie(TypedDict):
    """Before the provider's call: the model calls that this trace owns are the row's."""

    kind: Literal["tie"]
    id: int
    row: str
    trace: str


class HttpResponse(TypedDict):
    # 0 stands for a call that the app cancelled before its answer came.
    status: int
    type: str
    # In base64, or null if it is too large.
    body: str | None


class CallQuestion(TypedDict):
    """A request that may be a model call. A process asks it of the receiver, in place of a `Delivery`."""

    method: str
    url: str
    headers: dict[str, str]
    body: str | None
    # Whose it may be: the row that the process works for, its work's owner, and the worker whose child it is.
    row: str
    owner: str
    parent: str
    process: str
    isTheApp: NotRequired[bool]
    # When it is asked again, after the live call.
    ticket: NotRequired[int]
    response: NotRequired[HttpResponse]
    environment: NotRequired[dict[str, str]]


class CallReply(TypedDict, total=False):
    """With a ticket the call is made, and asked about again. With neither, it is no business of Hajer's."""

    response: HttpResponse
    ticket: int


class EngineCall(TypedDict):
    """Answered with a `CallReply`."""

    kind: Literal["call"]
    id: int
    call: CallQuestion


class AskReplays(TypedDict):
    kind: Literal["replays"]
    id: int
    row: str


class Replays(TypedDict):
    """What has come of a row's model calls so far."""

    isReplayed: bool
    miss: str | None


Question = Hello | Listen | Stub | Read | Grade | Price | Step | Tie | EngineCall | AskReplays | Stopped | Finished
Notice = Configured | Files | EngineWarning | Plan | Begin | End | Spans | Row


# The host and a worker, on the worker's standard streams, or for a fork on a socket.


class Load(TypedDict):
    script: str
    wrapperFolder: str
    # The host's process id, if the worker should become a template where that is safe.
    forksFor: int | None
    # How the engine's variables have changed since a spare worker started. Null stands for one that is gone.
    changes: dict[str, str | None]


class Prepare(TypedDict):
    """In place of a `Load`, for a process that will run one `RunScript`, or whose forks will."""

    forksFor: int | None


class RunScript(TypedDict):
    script: str
    name: str
    args: list[Any]
    variables: dict[str, str]


class Invoke(TypedDict):
    name: str
    args: list[Any]
    # To be set in the environment.
    variables: dict[str, str]
    # False for a grader's call.
    isTest: bool
    # False where no test reads its trace, so that no call need wait for another's watch.
    readsTraces: bool
    hasStubs: bool


class Reply(TypedDict, total=False):
    data: Any
    error: str
    seconds: float
    # To a `Load`: whether Hajer is installed in this Python, and will report on each call.
    reports: bool
    # To a `Load` or `Prepare`: the socket at which it forks a worker for each connection, or why it is one itself.
    address: str
    obstacle: str
    # From a template: the files and folders that the app's import read.
    reads: list[str]
    # Not answers: the call waits its turn, and its time limit starts again; a fork has started; it has ended.
    waiting: bool
    pid: int
    ended: str


# A process under `hajer eval` to the receiver: this request line, then a `Delivery` on each line.

DELIVERY_REQUEST = b"DELIVER / HTTP/1.1\r\n\r\n"
# The answer to each: go on, or serve no new test while one is watched.
ACCEPTED, ISOLATE = b"+", b"!"
# On every span that Hajer saw start, and in the resource of a child process.
ORIGIN, CHILD_ORIGIN = "hajer.eval.origin", "hajer.eval.child_origin"
# In `Origin.work`: the provider's own code outside its `bind` block.
UNBOUND = "unbound"


class Origin(NamedTuple):
    """Where a span began. A field is empty when there is none, and the fields travel joined by colons."""

    process: str
    # The trace of the test that owns it.
    owner: str = ""
    # The ids of the thread, task, timer, job or child that it began in, and of those that led there, joined by dots.
    work: str = ""

    @staticmethod
    def inherited() -> "Origin | None":
        """The one that a worker gave this process, its child."""
        found = re.search(f"{CHILD_ORIGIN}=([^,]*)", os.environ.get("OTEL_RESOURCE_ATTRIBUTES", ""))
        return Origin(*found[1].split(":")[:3]) if found else None

    @property
    def lineage(self) -> set[str]:
        return set(self.work.split("."))


@dataclass
class Report:
    """What a process knows of one call. A later report replaces an earlier one with the same trace and start."""

    trace: str
    start_ns: int
    # When the call returned, and when its watch was over.
    end_ns: int | None = None
    closed_ns: int | None = None
    bound: bool = False
    # Not a call, but a job of one that a child took from a queue. It ends at the latest with that child.
    is_job: bool = False
    # Whether nothing in the process could run when the call began.
    began_quiet: bool = False
    started_process: bool = False
    has_children: bool = False
    # Whether it started a process, or wrote to one or to a socket.
    reached_out: bool = False
    # The children whose input it wrote to, and the threads with no owner that it woke.
    fed: list[str] = field(default_factory=list)
    # How often its context was passed on, and the other ends of the sockets that carried it.
    propagations: int = 0
    peers: list[str] = field(default_factory=list)
    # Whether a sampler dropped one of its spans, and whether OTEL_SDK_DISABLED is set. Other processes obey those.
    unsampled: bool = False
    sdk_disabled: bool = False
    # The work that was still the application's when the watch was over, and any other reason to refuse the trace.
    leftover: str | None = None
    problem: str | None = None


class Delivery(TypedDict):
    process: str
    # Each has the fields of a `ReceivedSpan`, in order.
    spans: list[list[Any]]
    # Each has the fields of a `Report`.
    reports: list[dict[str, Any]]
    # With reports whose watch is over: the ids of the work that a test started and that has become a service.
    survivors: list[str]
    # Those that were registered since the last delivery.
    tools: list[TracedTool]


# Set in the processes of a suite that has stubs. Each then asks before a tool runs, in place of a `Delivery`.
HAS_STUBS = "HAJER_EVAL_STUBS"


class StubQuestion(TypedDict):
    worker: str
    # Whose the call may be: the current span's trace, the work's owner, and the tests that the worker runs or watches.
    named: str
    owner: str
    open: list[str]
    # The tools that the process can intercept, and whether it has a framework that may bring more.
    known: list[str]
    mayLearn: bool
    # The call's. There are none before the provider is called.
    names: list[str]
    args: Any
    canStub: bool
    # Why an answer could not be given.
    problem: NotRequired[str]


class StubReply(TypedDict, total=False):
    """With neither, the real tool runs."""

    answer: Answer
    refusal: str


# Under --record and --replay: set in every process; the row that a process works for; the folder that leads PYTHONPATH.
REPLAY, ROW = "HAJER_EVAL_REPLAY", "HAJER_EVAL_ROW"
REPLAY_SITE = os.path.join(os.path.dirname(__file__), "evals", "replay", "site")
# What a key's variable holds under --replay. No request that carries it is sent.
PLACEHOLDER_KEY = "no-key-under-replay"
# Paths that only a model's API has, and those that other services have too, where the body must name a model.
SURE_MODEL_PATH = (
    "(/chat/completions|/deployments/[^/]+/(completions|embeddings)|/model/.+/(invoke|converse)[a-z-]*"
    "|/models/[^/]+:[A-Za-z]+|/retrieveAndGenerate(Stream)?)/?$"
)
UNSURE_MODEL_PATH = "/(completions|responses|messages|count_tokens|embeddings|moderations|rerank)/?$"
OLLAMA_PATH = "/api/(chat|generate|embed|embeddings)$"
MODEL_PATH = f"{SURE_MODEL_PATH}|{UNSURE_MODEL_PATH}|{OLLAMA_PATH}"
# The user agents of the vendors' SDKs. All that these send is recorded.
MODEL_SDK = r"(OpenAI|Anthropic\w*)/(Python|JS) |google-genai-sdk/|^ollama-python/|^Agents/Python"


def exporter_variables(receiver: str) -> dict[str, str]:
    """What makes any OpenTelemetry SDK in a child process send every span to the receiver, and soon."""
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver,
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver}/v1/traces",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_TRACES_SAMPLER": "always_on",
        "OTEL_BSP_SCHEDULE_DELAY": "50",
    }
