import uuid

import shop
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import ToolContext
from google.genai import types


def issue_refund(order_id: str, amount: int, tool_context: ToolContext, reason: str = "goodwill") -> str:
    """Refund an order."""
    return shop.issue_refund(order_id, amount)


def start(prompt, method="run_async", run_config=None, **options):
    agent = LlmAgent(name="desk", model="gemini-2.5-flash", **{"tools": [shop.lookup_order, issue_refund]} | options)
    runner = Runner(app_name="shop", agent=agent, session_service=InMemorySessionService(), auto_create_session=True)
    message = types.Content(role="user", parts=[types.Part(text=prompt)])
    return getattr(runner, method)(user_id="u", session_id=uuid.uuid4().hex, new_message=message, run_config=run_config)


def sync(prompt):
    return list(start(prompt, "run"))[-1].content.parts[0].text


async def awaited(prompt, **options):
    return [event async for event in start(prompt, **options)][-1].content.parts[0].text


async def streamed(prompt):
    return await awaited(prompt, run_config=RunConfig(streaming_mode=StreamingMode.SSE))
