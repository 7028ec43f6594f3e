import shop
from anthropic import Anthropic, AsyncAnthropic, beta_async_tool, beta_tool

client, async_client = Anthropic(), AsyncAnthropic()


@beta_async_tool
async def lookup_order(order_id: str) -> str:
    return shop.lookup_order(order_id)


@beta_async_tool
async def issue_refund(order_id: str, amount: int, reason: str = "goodwill") -> str:
    return shop.issue_refund(order_id, amount)


def options(prompt):
    return {"model": "claude-haiku-4-5", "max_tokens": 99, "messages": [{"role": "user", "content": prompt}]}


def sync(prompt):
    tools = [beta_tool(shop.lookup_order), beta_tool(shop.issue_refund)]
    return client.beta.messages.tool_runner(tools=tools, **options(prompt)).until_done().content[0].text


async def awaited(prompt, **more):
    runner = async_client.beta.messages.tool_runner(tools=[lookup_order, issue_refund], **options(prompt), **more)
    return (await runner.until_done()).content[0].text


async def streamed(prompt):
    return await awaited(prompt, stream=True)
