"""LiteLLM runs no tools, so these are LangChain's, called from a loop of the application's own."""

import json

import litellm
import shop
from langchain_core.tools import tool
from litellm import acompletion, completion

TOOLS = {each.__name__: tool(each) for each in (shop.lookup_order, shop.issue_refund)}
OPTIONS = {"model": shop.MODEL, "tools": [shop.definition(each.func) for each in TOOLS.values()]}


def answer(messages, response):
    """The final text, or None once the tools have run."""
    message = response.choices[0].message
    messages.append(message.model_dump())
    for call in message.tool_calls or ():
        result = TOOLS[call.function.name].invoke(json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return None if message.tool_calls else message.content


def sync(prompt):
    messages = [{"role": "user", "content": prompt}]
    while not (text := answer(messages, completion(messages=messages, **OPTIONS))):
        pass
    return text


async def awaited(prompt):
    messages = [{"role": "user", "content": prompt}]
    while not (text := answer(messages, await acompletion(messages=messages, **OPTIONS))):
        pass
    return text


async def streamed(prompt):
    messages, text = [{"role": "user", "content": prompt}], None
    while not text:
        stream = await acompletion(messages=messages, stream=True, stream_options={"include_usage": True}, **OPTIONS)
        text = answer(messages, litellm.stream_chunk_builder([chunk async for chunk in stream]))
    return text
