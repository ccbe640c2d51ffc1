"""Masking on both sides, splitting for every platform, and the VNC filter."""

import re
from importlib import import_module
from itertools import pairwise

import pytest
from django.utils.module_loading import import_string
from hypothesis import example, given, settings
from hypothesis import strategies as st

from computers import viewer_input
from core import markdown
from daemon.masking import MASK, MaskedStream, Masker
from daemon.wire.spellings import spellings_of
from orgs import secrets
from platforms import catalogue
from platforms.splitting import split

# With so few letters, secrets overlap, hold each other and repeat themselves.
SECRETS = st.lists(st.text("ab", min_size=4, max_size=7), min_size=1, max_size=3)


def masker(known):
    made = Masker()
    made.learn(known)
    return made


def outside(known, text):
    """The characters that are part of no secret."""
    spans = [(at, at + len(s)) for s in known for at in range(len(text)) if text.startswith(s, at)]
    return "".join(c for at, c in enumerate(text) if not any(a <= at < b for a, b in spans))


@given(SECRETS, st.lists(st.text("aabb ", max_size=8), max_size=8))
@example(["key=s", "sk-live-12345"], ["key=s", "k-live-12345"])
def test_no_character_of_any_secret_is_left_and_nothing_else_is_hidden(known, pieces):
    text, stream = "".join(pieces), MaskedStream(masker(known))
    masked = masker(known).text(text)
    assert masked.replace(MASK, "") == outside(known, text)
    assert "".join(map(stream.feed, pieces)) + stream.close() == masked
    assert masker(known).data(text.encode()).decode() == masked
    assert secrets.mask(text, known) == masked


@settings(max_examples=50)
@given(st.text('ab"\\/+%é😀', min_size=4, max_size=14), st.data())
def test_no_spelling_gets_through_however_it_is_cut_and_paused(secret, data):
    spelling = data.draw(st.sampled_from(list(spellings_of(secret))))
    text, stream, shown = f"< {spelling} >", MaskedStream(masker([secret])), ""
    while text:
        size = data.draw(st.integers(1, 6))
        shown += stream.feed(text[:size]) + (stream.pause() if data.draw(st.booleans()) else "")
        text = text[size:]
    shown += stream.close()
    assert MASK in shown
    assert spelling not in shown


SIGNS = [
    "\n",
    "\n\n",
    "\n```py\n",
    "\n```\n",
    "\n| a | b |\n|---|---|\n",
    "\n> ",
    "\n- ",
    "**",
    "`",
]
SIGNS += ["<&>", "@here", "[a](https://example.com)", "😀", "👩‍👩‍👧", "\\", '"', "漢" * 150, " "]


@pytest.mark.parametrize("platform", catalogue.platforms())
def test_pieces_fit_each_platform_and_keep_every_word_once_in_order(platform):
    adapter = import_string(import_module(f"platforms.{platform}").TRAITS.adapter)

    def measure(text):
        return adapter.measure(None, text)

    @settings(max_examples=8)
    @given(st.lists(st.sampled_from(SIGNS), min_size=20, max_size=80), st.integers(500, 900))
    def check(signs, size):
        # Numbered by single characters, which no cut can part, and never in a line that repeats.
        marks = [chr(0xAC00 + number) for number in range(len(signs))]
        text = "".join(f"{sign}\n{mark} " for sign, mark in zip(signs, marks, strict=True))
        pieces = list(split(text, size, measure))
        assert all(measure(piece) <= size and not markdown.open_fence(piece) for piece in pieces)
        assert re.findall("[\uac00-\ud7a3]", "".join(pieces)) == marks
        assert "".join(pieces).count("👩‍👩‍👧") == text.count("👩‍👩‍👧")

    check()


# The length of each message that only looks, by its first byte, from the protocol's description.
LOOKING = {2: lambda m: 4 + 4 * int.from_bytes(m[2:4]), 3: lambda m: 10, 150: lambda m: 10}
LOOKING[248] = lambda m: 9 + m[8]
BYTES = st.sampled_from([0, 0, 0, 1, 2, 3, 4, 5, 6, 150, 248, 255])


def message(kind, size):
    return st.lists(BYTES, min_size=size, max_size=size).map(lambda rest: bytes([kind, *rest]))


# Messages whose content looks like other messages, and bytes that put the stream out of step.
STREAMS = st.lists(
    st.one_of(
        *(message(kind, size) for kind, size in ((3, 9), (4, 7), (5, 5), (150, 9), (248, 8))),
        message(0, 7).map(lambda body: b"\6\0\0\0\0\0\0\x08" + body),
        message(0, 7).map(lambda body: b"\2\0\0\2" + body),
        st.lists(BYTES, max_size=3).map(bytes),
    ),
    max_size=12,
).map(lambda parts: bytes(viewer_input.ANSWER_BYTES) + b"".join(parts))


def passed(stream, cuts, has_control):
    """What got through, and whether the viewer was then turned away."""
    judge, through, edges = viewer_input.Filter(), b"", [0, *sorted(cuts), len(stream)]
    try:
        for start, end in pairwise(edges):
            through += judge.feed(stream[start:end], has_control=has_control)
    except viewer_input.Unacceptable:
        return through, True
    return through, False


@settings(max_examples=100)
@given(STREAMS, st.lists(st.integers(0, 120), max_size=10), st.booleans())
def test_no_cut_changes_what_vnc_is_told_and_without_control_it_is_no_input(stream, cuts, control):
    through, is_refused = passed(stream, [min(cut, len(stream)) for cut in cuts], control)
    by_byte, is_refused_by_byte = passed(stream, range(len(stream)), control)
    assert is_refused == is_refused_by_byte
    assert by_byte.startswith(through) if is_refused else by_byte == through
    while by_byte and not control:
        assert by_byte[0] in LOOKING
        length = LOOKING[by_byte[0]](by_byte)
        assert length <= len(by_byte)
        by_byte = by_byte[length:]
