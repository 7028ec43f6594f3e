import shop
from pydantic_ai import Agent, RunContext

agent = Agent(f"openai-chat:{shop.MODEL}", deps_type=shop.Shop, tools=[shop.lookup_order])


@agent.tool
def issue_refund(ctx: RunContext[shop.Shop], order_id: str, amount: int, reason: str = "goodwill") -> str:
    return shop.issue_refund(order_id, amount)


def sync(prompt):
    return agent.run_sync(prompt, deps=shop.Shop()).output


async def awaited(prompt):
    return (await agent.run(prompt, deps=shop.Shop())).output


async def streamed(prompt):
    async with agent.run_stream(prompt, deps=shop.Shop()) as result:
        return await result.get_output()
