"""A sales report. Its tree has links both ways, which makes work for the garbage collector."""

from __future__ import annotations

from liveflame._demo.database import Product


class Group:
    def __init__(self, parent: Group | None) -> None:
        self.parent = parent
        self.parts: dict[object, Group] = {}
        self.cents = 0

    def part(self, key: object) -> Group:
        if key not in self.parts:
            self.parts[key] = Group(self)
        return self.parts[key]

    def add_sale(self, cents: int) -> None:
        self.cents += cents
        if self.parent:
            self.parent.add_sale(cents)


def group_sales(products: list[Product], orders: list[tuple[int, int, int]]) -> Group:
    tree = Group(None)
    for serial, (number, customer, cents) in enumerate(orders):
        product = products[number]
        tree.part(product.kind).part(product.name).part(customer).part(serial).add_sale(cents)
    return tree


def summarise(group: Group, depth: int) -> dict[str, object]:
    summary: dict[str, object] = {"cents": group.cents}
    if depth:
        summary["parts"] = {key: summarise(part, depth - 1) for key, part in group.parts.items()}
    return summary
