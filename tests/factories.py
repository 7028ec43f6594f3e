"""Valid payloads for tests that do not need the engine. Keyword arguments replace keys."""

import itertools

from hajer.payload.totals import Totals

_numbers = itertools.count(1)


def make_span(name="execute_tool find_order", **keys):
    number = next(_numbers)
    return {
        "spanId": f"{number:016x}",
        "parentSpanId": None,
        "name": name,
        "startTime": 1_790_000_000_000 + number,
        "endTime": 1_790_000_000_005 + number,
        "status": "unset",
        "attributes": {},
    } | keys


def make_result(test_case_id="t1", outcome="passed", **keys):
    passed = outcome == "passed"
    reason = "Assertion passed" if passed else 'Expected output to contain "shipped"'
    assertion = {"type": "contains", "metric": None, "passed": passed, "score": passed * 1.0, "reason": reason}
    return {
        "testCaseId": test_case_id,
        "testIdx": 0,
        "promptIdx": 0,
        "correlation": "platform",
        "workflowId": "wf_orders",
        "obligationIds": [],
        "componentIds": [],
        "sourceTraceIds": [],
        "generatedBy": None,
        "provenance": None,
        "description": None,
        "provider": {"id": "file://provider.py", "label": None},
        "outcome": outcome,
        "score": passed * 1.0,
        "error": None if passed else reason,
        "assertions": [] if outcome == "errored" else [assertion | {"weight": 1.0}],
        "latencyMs": 12,
        "tokenUsage": None,
        "cost": None,
        "traceId": f"{next(_numbers):032x}",
        "evaluationId": "eval-1",
        "output": None if outcome == "errored" else "Your order has shipped.",
        "spans": [],
        "spanSummary": {"count": 0, "errorCount": 0, "toolNames": [], "componentIds": [], "workflowIds": []},
    } | keys


def make_payload(results=None, **keys):
    """Results that all have testIdx 0 are numbered in order."""
    results = [make_result()] if results is None else list(results)
    if not any(result["testIdx"] for result in results):
        results = [result | {"testIdx": index} for index, result in enumerate(results)]
    totals = Totals()
    for result in results:
        totals.add(result)
    status = totals.status(finished=True)
    return {
        "schemaVersion": 1,
        "runId": f"evalrun_{next(_numbers):032x}",
        "createdAt": "2027-01-02T10:00:00.000Z",
        "status": status,
        "engineExitCode": 0 if status == "passed" else 100,
        "engine": {
            "name": "promptfoo",
            "version": "0.126.0",
            "lockfileDigest": "0" * 64,
            "nodeVersion": "24.16.0",
            "evalId": "eval-1",
        },
        "sdk": {"version": "0.1.0"},
        "git": None,
        "suiteId": "orders",
        "config": {"path": "evals/orders.yaml", "description": None, "providerIds": ["file://provider.py"]},
        "filters": {"workflowId": None, "obligationIds": []},
        "stats": totals.stats(1200),
        "warnings": [],
        "results": results,
    } | keys
