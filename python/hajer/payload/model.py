"""Payload version 1. The reader and the JSON Schema are both derived from these annotations."""

from typing import Annotated, Any, Literal, TypedDict

Outcome = Literal["passed", "failed", "errored"]
Status = Literal["passed", "failed", "errored", "aborted"]
SpanStatus = Literal["ok", "error", "unset"]

# An annotated string must match its pattern.
RUN_ID_PATTERN = "^evalrun_[0-9a-f]{32}$"
TIMESTAMP_PATTERN = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|\+00:00)$"


class TokenUsage(TypedDict):
    prompt: int | None
    completion: int | None
    total: int | None
    cached: int | None


class Span(TypedDict):
    spanId: str
    parentSpanId: str | None
    name: str
    startTime: int
    endTime: int | None
    status: SpanStatus
    attributes: dict[str, Any]


class SpanSummary(TypedDict):
    count: int
    errorCount: int
    toolNames: list[str]
    componentIds: list[str]
    workflowIds: list[str]


class Assertion(TypedDict):
    type: str | None
    metric: str | None
    passed: bool
    score: float
    reason: str
    weight: float | None


class Provider(TypedDict):
    id: str
    label: str | None


class Result(TypedDict):
    testCaseId: str
    testIdx: int
    promptIdx: int
    correlation: Literal["platform", "none"]
    workflowId: str | None
    obligationIds: list[str]
    componentIds: list[str]
    sourceTraceIds: list[str]
    generatedBy: str | None
    provenance: dict[str, Any] | None
    description: str | None
    provider: Provider
    outcome: Outcome
    score: float
    error: str | None
    assertions: list[Assertion]
    latencyMs: int | None
    tokenUsage: TokenUsage | None
    cost: float | None
    traceId: str | None
    evaluationId: str | None
    output: str | None
    spans: list[Span]
    spanSummary: SpanSummary | None


class Engine(TypedDict):
    name: str
    version: str | None
    lockfileDigest: str | None
    nodeVersion: str | None
    evalId: str | None


class Sdk(TypedDict):
    version: str | None


class Ci(TypedDict):
    provider: str | None
    runId: str | None
    prNumber: int | None
    baseRef: str | None
    headRef: str | None
    repository: str | None


class Git(TypedDict):
    commitSha: str | None
    branch: str | None
    dirty: bool | None
    remoteUrl: str | None
    ci: Ci | None


class Config(TypedDict):
    path: str | None
    description: str | None
    providerIds: list[str]


class Filters(TypedDict):
    workflowId: str | None
    obligationIds: list[str]


class Stats(TypedDict):
    total: int
    passed: int
    failed: int
    errored: int
    durationMs: int | None
    tokenUsage: TokenUsage | None
    cost: float | None


class Payload(TypedDict):
    schemaVersion: Literal[1]
    runId: Annotated[str, RUN_ID_PATTERN]
    createdAt: Annotated[str, TIMESTAMP_PATTERN]
    status: Status
    engineExitCode: int | None
    engine: Engine
    sdk: Sdk
    git: Git | None
    suiteId: str | None
    config: Config
    filters: Filters
    stats: Stats
    warnings: list[str]
    results: list[Result]
