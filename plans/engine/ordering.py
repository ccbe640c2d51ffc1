"""Graph algorithms with no recursion, so that a chain may be as long as it likes."""

import heapq
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

Links = Mapping[str, Collection[str]]


def reverse(links: Links) -> dict[str, list[str]]:
    back: dict[str, list[str]] = {node: [] for node in links}
    for node, others in links.items():
        for other in others:
            back[other].append(node)
    return back


def in_order(needs: Links, rank: Callable[[str], Any]) -> list[str]:
    """Each after all that it needs, the lowest rank first. What a cycle holds up is left out."""
    blocks = reverse(needs)
    waiting = {node: len(others) for node, others in needs.items()}
    ready = sorted((rank(node), node) for node, count in waiting.items() if not count)
    order = []
    while ready:
        _, node = heapq.heappop(ready)
        order.append(node)
        for other in blocks[node]:
            waiting[other] -= 1
            if not waiting[other]:
                heapq.heappush(ready, (rank(other), other))
    return order


def components(links: Links) -> list[list[str]]:
    """Sets of nodes that all reach each other, each after those that it links to (Kosaraju)."""
    back = reverse(links)
    finished: list[str] = []
    seen: set[str] = set()
    stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(links))]
    while stack:
        node, others = stack[-1]
        for other in others:
            if other not in seen:
                seen.add(other)
                stack.append((other, iter(links[other])))
                break
        else:
            stack.pop()
            if node is not None:
                finished.append(node)
    found = []
    for root in reversed(finished):
        if root in seen:
            seen.remove(root)
            members = [root]
            for member in members:
                fresh = [other for other in back[member] if other in seen]
                seen.difference_update(fresh)
                members += fresh
            found.append(members)
    return found[::-1]


def shortest_path(links: Links, start: str, end: str) -> list[str]:
    """There must be one."""
    came_from = {start: start}
    queue = deque([start])
    while end not in came_from:
        node = queue.popleft()
        for other in links[node]:
            if other not in came_from:
                came_from[other] = node
                queue.append(other)
    path = [end]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]
