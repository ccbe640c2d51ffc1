"""What in a caption is worth waking an agent for at once. The agent decides what to do."""

import re
from collections.abc import Iterable

# English only. In other languages a decision is found when the agent next catches up.
DECISION = re.compile(
    r"\b(decided|decision|agreed|action item|settled|we('ll| will| are going to)? go with"
    r"|let's (go with|do|ship|use|drop|move))\b",
    re.I,
)
GREETING = r"(?:hey|hi|hello|ok|okay|so|and|thanks)[,\s]+"
# Not "is", "has" or "did", which as often follow the name of somebody who is talked about.
REQUEST = (
    "can|could|would|will|do|please|what|which|who|when|where|why|how|are you|is there|did we"
    "|tell|remind|summari[sz]e|sum up|explain|find|look up|check|list|show|note that"
)


def addresses(text: str, names: Iterable[str]) -> bool:
    """“Docs, what did we decide?” does, and “the docs are old” does not."""
    spellings = [re.findall(r"[^\W_]+", name) for name in names]
    name = "|".join(r"[\W_]?".join(map(re.escape, words)) for words in spellings if words)
    ways = (
        rf"@(?:{name})\b",
        rf"(?:^|[.!?]\s)(?:{GREETING})?(?:{name})\s?(?:[,:?!\uff0c\u3001]|$)",
        rf"\b(?:hey|hi|hello|ok|okay)[,\s]+(?:{name})\b",
        rf",\s(?:{name})[.?!]?$",
        # Speech recognition often leaves punctuation out.
        rf"(?:^|[.!?]\s)(?:{GREETING})?(?:{name})\s(?:{REQUEST})\b",
    )
    return bool(re.search("|".join(ways), text, re.I))


def sounds_decided(text: str) -> bool:
    return bool(DECISION.search(text.replace("\u2019", "'")))
