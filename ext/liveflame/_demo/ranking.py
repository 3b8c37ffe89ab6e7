"""Search and recommendations, in plain Python loops."""

from __future__ import annotations

import heapq
import math

from liveflame._demo.database import Product


def fuzzy_search(words: str, products: list[Product]) -> list[Product]:
    return heapq.nsmallest(10, products, key=lambda product: edit_distance(words, product.name))


def edit_distance(typed: str, name: str) -> int:
    above = list(range(len(name) + 1))
    for row, typed_letter in enumerate(typed, 1):
        costs = [row]
        for column, letter in enumerate(name):
            swap = above[column] + (letter != typed_letter)
            costs.append(min(swap, above[column + 1] + 1, costs[column] + 1))
        above = costs
    return above[-1]


def recommend(chosen: int, ratings: dict[int, dict[int, int]]) -> list[int]:
    """The products that were rated most like this one, and like its nearest neighbours."""
    scores = dict.fromkeys(ratings, 0.0)
    for neighbour in nearest(chosen, ratings):
        for rank, number in enumerate(nearest(neighbour, ratings), 1):
            scores[number] += 1 / rank
    del scores[chosen]
    return heapq.nlargest(10, scores, key=scores.__getitem__)


def nearest(chosen: int, ratings: dict[int, dict[int, int]]) -> list[int]:
    likeness = {}
    for number, stars in ratings.items():
        likeness[number] = cosine_similarity(ratings[chosen], stars)
    return heapq.nlargest(8, likeness, key=likeness.__getitem__)


def cosine_similarity(one: dict[int, int], other: dict[int, int]) -> float:
    shared = 0
    for customer, stars in one.items():
        shared += stars * other.get(customer, 0)
    return shared / (magnitude(one) * magnitude(other) or 1)


def magnitude(stars: dict[int, int]) -> float:
    return math.hypot(*stars.values())
