import shop
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_openai import ChatOpenAI


@tool
def issue_refund(order_id: str, amount: int, runtime: ToolRuntime[shop.Shop], reason: str = "goodwill") -> str:
    """Refund an order."""
    return shop.issue_refund(order_id, amount)


model = ChatOpenAI(model=shop.MODEL, stream_usage=True)
agent = create_agent(model, [shop.lookup_order, issue_refund], context_schema=shop.Shop)


def sync(prompt):
    return agent.invoke({"messages": [prompt]}, context=shop.Shop())["messages"][-1].text


async def awaited(prompt):
    return (await agent.ainvoke({"messages": [prompt]}, context=shop.Shop()))["messages"][-1].text


async def streamed(prompt):
    chunks = agent.astream({"messages": [prompt]}, context=shop.Shop(), stream_mode="messages")
    return "".join([chunk.text async for chunk, _ in chunks if chunk.type != "tool"])
