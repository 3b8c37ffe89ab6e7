"""HTML from templates."""

from __future__ import annotations

import html
import textwrap
from string import Template

from liveflame._demo.database import Product

_PAGE = Template(
    "<!doctype html><title>$title</title><h1>$title</h1>"
    '<form action="search"><input name="q" placeholder="Search"></form><ul>$cards</ul>'
)
_CARD = Template('<li><a href="product?id=$id">$name</a>, $price<br>$blurb</li>')


def render_page(title: str, products: list[Product]) -> str:
    cards = "\n".join([render_card(product) for product in products])
    return _PAGE.substitute(title=html.escape(title), cards=cards)


def render_card(product: Product) -> str:
    return _CARD.substitute(
        id=product.id,
        name=html.escape(product.name.title()),
        price=format_price(product.cents),
        blurb=html.escape(write_blurb(product)),
    )


def format_price(cents: int) -> str:
    return f"{cents / 100:,.2f}"


def write_blurb(product: Product) -> str:
    text = f"This {product.name} is made to last, and is as good a {product.kind} as we have sold."
    return textwrap.shorten(text, 60)
