from typing import Any

PERIODIC: list[tuple[Any, float]] = []
