import shop
from agents import Agent, OpenAIChatCompletionsModel, RunContextWrapper, Runner, function_tool
from openai import AsyncOpenAI


@function_tool
def issue_refund(ctx: RunContextWrapper[shop.Shop], order_id: str, amount: int, reason: str = "goodwill") -> str:
    return shop.issue_refund(order_id, amount)


agent = Agent(name="desk", model=shop.MODEL, tools=[function_tool(shop.lookup_order), issue_refund])


def sync(prompt):
    # `run_sync` has an event loop of its own, which cannot share the default client.
    own = agent.clone(model=OpenAIChatCompletionsModel(shop.MODEL, AsyncOpenAI()))
    return Runner.run_sync(own, prompt, context=shop.Shop()).final_output


async def awaited(prompt):
    return (await Runner.run(agent, prompt, context=shop.Shop())).final_output


async def streamed(prompt):
    result = Runner.run_streamed(agent, prompt, context=shop.Shop())
    async for _ in result.stream_events():
        pass
    return result.final_output
