"""Lay a folder's largest entries out as rectangles, with areas in proportion to their bytes."""

from typing import NamedTuple

import squarify

from ftpcrawl.search.index.schema import Hit

_LEAST_LABELLED = 0.15  # of the units below
_WIDTH, _HEIGHT = 3, 2  # a shape between a phone's picture and a desktop's


class Tile(NamedTuple):
    hit: Hit | None  # None for all the smaller entries together
    bytes: int
    box: dict[str, str]  # SVG's attributes, as percentages
    has_room: bool  # for its label


def tiles(largest: list[tuple[Hit, int]], total: int) -> list[Tile]:
    rest = total - sum(size for _, size in largest)
    parts: list[tuple[Hit | None, int]] = list(largest)
    if rest > 0:
        parts.append((None, rest))
    parts.sort(key=lambda part: -part[1])
    areas = squarify.normalize_sizes([size for _, size in parts], _WIDTH, _HEIGHT) if parts else []
    boxes = squarify.squarify(areas, 0, 0, _WIDTH, _HEIGHT)
    return [
        Tile(hit, size, _in_percent(box), min(box["dx"], box["dy"]) >= _LEAST_LABELLED)
        for (hit, size), box in zip(parts, boxes, strict=True)
    ]


def _in_percent(box: dict[str, float]) -> dict[str, str]:
    shares = {"x": box["x"] / _WIDTH, "width": box["dx"] / _WIDTH}
    shares |= {"y": box["y"] / _HEIGHT, "height": box["dy"] / _HEIGHT}
    return {name: f"{max(share, 0):.2%}" for name, share in shares.items()}
