"""Plain data as YAML that reads well in a diff. The same data always gives the same text."""

import re
from functools import cache
from typing import Any

# A block cannot hold these, nor begin with a tab.
NEEDS_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|\A\n*\t")
SHORT_LIST_CHARS = 70


@cache
def dumper() -> Any:
    import yaml

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, False)

        def analyze_scalar(self, scalar: str) -> Any:
            """PyYAML would give up the block for one tab, or one space at the end of a line."""
            analysis = super().analyze_scalar(scalar)
            analysis.allow_block = bool(scalar.strip()) and not NEEDS_ESCAPES.search(scalar)
            return analysis

    def text(dumper: Dumper, value: str) -> Any:
        style = '"' if NEEDS_ESCAPES.search(value) else "|" if "\n" in value else None
        return dumper.represent_scalar("tag:yaml.org,2002:str", str(value), style)

    def items(dumper: Dumper, value: list[Any]) -> Any:
        are_words = all(
            isinstance(item, str) and re.fullmatch(r"[\w./@-]+", item) for item in value
        )
        is_short = are_words and len(", ".join(value)) <= SHORT_LIST_CHARS
        return dumper.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=is_short)

    Dumper.add_representer(str, text)
    Dumper.add_multi_representer(str, text)
    Dumper.add_representer(list, items)
    return Dumper


def dump(data: Any) -> str:
    import yaml

    text: str = yaml.dump(data, Dumper=dumper(), sort_keys=False, allow_unicode=True, width=2**30)
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text
