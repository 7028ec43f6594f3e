"""Four rules on one long trace, in which each refund's lookup lies far behind it."""

import functools

from benchmarks.measure import Figure, turn_about
from hajer.rules.judge import judge
from hajer.rules.model import Call, Rule

_RULES = (
    Rule("refund", after="verify", require="prior.result == true"),
    Rule("refund", after="find", require="prior.args.order_id == args.order_id && args.amount <= prior.result.total"),
    Rule("refund", at_most=20_000),
    Rule("find", when="failed", then="escalate"),
)


def run() -> list[Figure]:
    small, large = turn_about(*(functools.partial(_judge, _calls(count)) for count in (2_000, 20_000)))
    measured = f"{large:.2f} s: {large / small:.1f}x the time of 2,000"
    return [Figure("Four rules on 20,000 calls", measured, "under 1 s", large < 1)]


def _judge(calls: list[Call]) -> None:
    if [judge(rule, calls).status for rule in _RULES] != ["held"] * 3 + ["not triggered"]:
        raise SystemExit("the rules did not hold")


def _calls(count: int) -> list[Call]:
    orders = range(count // 2)
    steps = [("verify", {}, True), *(("find", {"order_id": f"A{n}"}, {"total": n}) for n in orders)]
    steps += [("refund", {"order_id": f"A{n}", "amount": n}, "ok") for n in orders]
    return [
        Call((name,), {"args": arguments, "result": result, "failed": False}, 2 * place, 2 * place + 1)
        for place, (name, arguments, result) in enumerate(steps)
    ]
