"""A small order-desk agent. A few rules stand in for the model, so it needs no key or network."""

import re

import hajer

ORDERS = {
    "A100": {"status": "shipped", "carrier": "Northwind Post"},
    "A200": {"status": "packing", "carrier": None},
}


@hajer.tool("tool_find_order", name="find_order")
def find_order(order_id: str) -> dict[str, str | None] | None:
    return ORDERS.get(order_id)


@hajer.tool("tool_cancel_order", name="cancel_order")
def cancel_order(order_id: str) -> str:
    return f"Order {order_id} is cancelled."


@hajer.component("cmp_planner")
def plan(message: str) -> tuple[str, str | None]:
    """What the customer wants, and for which order."""
    order = re.search(r"\b[A-Z]\d{3}\b", message)
    return "cancel" if "cancel" in message.lower() else "track", order[0] if order else None


@hajer.workflow("wf_orders")
def answer(message: str) -> str:
    intent, order_id = plan(message)
    if order_id is None:
        return "Which order is this about?"
    try:
        order = find_order(order_id)
    except TimeoutError:
        return "Our records are down. Please try again in a few minutes."
    if order is None:
        return f"I cannot find order {order_id}."
    if intent == "track":
        return f"Order {order_id} is {order['status']}."
    if order["status"] == "shipped":
        return f"Order {order_id} has already left with {order['carrier']}, so it is too late to cancel."
    return cancel_order(order_id)
