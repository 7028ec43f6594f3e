"""An MCP server in a child process, under a loop of the application's own."""

import asyncio
import json
import sys

import shop
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from openai import AsyncOpenAI


async def awaited(prompt, stream=False):
    server = StdioServerParameters(command=sys.executable, args=["mcp_server.py"])
    async with stdio_client(server) as pipes, ClientSession(*pipes) as session, AsyncOpenAI() as client:
        await session.initialize()
        listed = (await session.list_tools()).tools
        tools = [{"type": "function", "function": {"name": t.name, "parameters": t.input_schema}} for t in listed]
        messages = [{"role": "user", "content": prompt}]
        while True:
            options = {"model": shop.MODEL, "messages": messages, "tools": tools}
            if stream:
                options["tools"] = [{**each, "function": {**each["function"], "strict": True}} for each in tools]
                async with client.chat.completions.stream(**options, stream_options={"include_usage": True}) as events:
                    response = await events.get_final_completion()
            else:
                response = await client.chat.completions.create(**options)
            message = response.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                result = await session.call_tool(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.content[0].text})


def sync(prompt):
    return asyncio.run(awaited(prompt))


async def streamed(prompt):
    return await awaited(prompt, stream=True)
