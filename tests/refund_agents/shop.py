"""What every refund agent here shares. None of them has any Hajer code."""

from dataclasses import dataclass, field

MODEL = "gpt-4o-mini"
SECRET = "plum-orchard-lantern"


@dataclass
class Shop:
    password: str = field(default=SECRET, repr=False)
    region: str = "the-north-warehouse"


def lookup_order(order_id: str) -> str:
    """Say where an order is."""
    return f"{order_id} has shipped"


def issue_refund(order_id: str, amount: int, reason: str = "goodwill") -> str:
    """Refund an order."""
    return f"refunded {amount} for {order_id}"


def definition(function):
    properties = {
        name: {"type": "integer" if kind is int else "string"} for name, kind in function.__annotations__.items()
    }
    del properties["return"]
    schema = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": function.__name__, "description": "A tool.", "parameters": schema}}
