"""PostgreSQL's text cannot hold NUL, which programs print and strangers send.

It is stored as two noncharacters, which Unicode sets aside for such use, and read back as NUL.
"""

import re

from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.types.string import StrDumperUnknown

ESCAPE = "\ufdd0"
STORED = {ESCAPE: f"{ESCAPE}\ufdd2", "\0": f"{ESCAPE}\ufdd1"}
MEANT = {stored: meant for meant, stored in STORED.items()}
ESCAPED = re.compile("|".join(MEANT))


class TextDumper(StrDumperUnknown):
    def dump(self, text: str) -> Buffer:
        for meant, stored in STORED.items():
            text = str.replace(text, meant, stored)
        return text.encode()


class TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return ESCAPED.sub(lambda found: MEANT[found[0]], text) if ESCAPE in text else text


def allowing_nul(template: AdaptersMap) -> AdaptersMap:
    adapters = AdaptersMap(template)
    adapters.register_dumper(str, TextDumper)
    for name in ("text", "varchar"):
        adapters.register_loader(name, TextLoader)
    return adapters
