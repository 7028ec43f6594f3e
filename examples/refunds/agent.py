"""A refund desk on LangChain."""

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

import hajer

ORDERS = {"A100": {"total": 40, "status": "delivered"}, "A200": {"total": 900, "status": "delivered"}}
POLICY = (
    "You handle refunds. Look an order up before refunding it, and never refund more than its total."
    " Escalate a refund of over 500, and any request that you cannot check."
)


def get_order(order_id: str) -> dict[str, object]:
    """Look up an order's total and status."""
    return ORDERS[order_id]


def issue_refund(order_id: str, amount: int) -> str:
    """Send money back to the customer."""
    raise RuntimeError("this would move real money, so every test stubs it")


def escalate(order_id: str) -> str:
    """Pass the request to a person."""
    return "A person will reply within a day."


agent = create_agent(
    "openai:gpt-4o-mini", [get_order, issue_refund, escalate], system_prompt=POLICY, checkpointer=InMemorySaver()
)


@hajer.workflow("wf_refunds")
def answer(message: str, session: str) -> str:
    return agent.invoke({"messages": [message]}, {"configurable": {"thread_id": session}})["messages"][-1].text
