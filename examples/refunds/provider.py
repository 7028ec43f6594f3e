"""How promptfoo calls the agent."""

import uuid
from typing import Any

from agent import answer

import hajer.evals


@hajer.evals.provider
def call_api(prompt: str, options: dict[str, Any], context: dict[str, Any]) -> dict[str, str]:
    return {"output": answer(prompt, context["vars"].get("__conversationId") or uuid.uuid4().hex)}
