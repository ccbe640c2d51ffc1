import pytest

from core.errors import Refusal
from triggers.meetings import forms, hearing, transcripts

VTT = """WEBVTT - Weekly sync
Kind: captions

NOTE Recorded at 10:00: the room was loud

intro
00:01.000 --> 00:04.000 align:start
<v.loud Zoë>We ship on <b>Friday</b> &amp; not before.</v>

01:02:03.500 --> 01:02:05.000
<v Ben>Is 1 < 2?</v>
<v Zoë>Yes.
"""
SRT = """1
00:00:01,000 --> 00:00:04,000
Zoë: We ship on <i>Friday</i>
& not before.

2
01:02:03,500 --> 01:02:05,000
Ben: Is 1 < 2?
3
01:02:03,900 --> 01:02:05,000
{\\an8}Zoë: Yes.
"""
TEXT = "[0:01] Zoë: We ship on Friday & not before.\n\n1:02:03 Ben: Is 1 < 2?\n(1:02:03) Zoë: Yes."
SAID = [
    ("0:00:01", "Zoë", "We ship on Friday & not before."),
    ("1:02:03", "Ben", "Is 1 < 2?"),
    ("1:02:03", "Zoë", "Yes."),
]


def read(data):
    return transcripts.checked(transcripts.decode(data, "sync.txt"), "sync.txt")


@pytest.mark.parametrize("text", [VTT, SRT, TEXT])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_each_format_reads_the_same_however_it_was_saved(text, encoding, ending):
    stored = read(text.replace("\n", ending).encode(encoding))
    assert stored.rstrip("\n") == text.rstrip("\n")
    assert list(transcripts.lines(stored)) == SAID


def test_a_sentence_with_a_colon_has_no_speaker():
    text = "There is just one thing that is left to do: ship\nDr. Lee: Yes\n小王：好"  # noqa: RUF001
    assert [line.speaker for line in transcripts.lines(text)] == ["", "Dr. Lee", "小王"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"PK\x03\x04....", "sync.txt is a Word file"),
        (b"%PDF-1.7", "is a PDF"),
        ("Zoë: a\nb".encode() + b"\xff", "Line 2 of sync.txt has bytes that are not text"),
        (b"a\nb\n\x1b[0m", "sync.txt has a control character in line 3"),
        (b"WEBVTT\n\n", "nothing that anybody said"),
        (b" \r\n", "nothing that anybody said"),
        (b"a" * (transcripts.MAX_BYTES + 1), "larger than the limit of 2 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_transcript_is_refused_with_its_cause(data, cause):
    with pytest.raises(Refusal, match=cause):
        read(data)


def test_a_file_name_gives_the_title_and_the_date():
    title, day = forms.read_name("2026-03-09_design-review.vtt")
    assert (title, str(day)) == ("design review", "2026-03-09")
    assert forms.read_name("2026-13-09.srt") == ("2026 13 09", None)


@pytest.mark.parametrize(
    ("text", "is_addressed"),
    [
        ("Docs bot, what did we say last week?", True),
        ("Right. OK docsbot what is left", True),
        ("docs-bot can you look that up", True),
        ("so scribe summarize the last five minutes", True),
        ("scribe is down again", False),
        ("Is that so, Scribe?", True),
        ("Ask @docs-bot about it", True),
        ("The docs bot wrote that one.", False),
        ("Scribes, all of you.", False),
        ("We describe it: later.", False),
    ],
)
def test_an_agent_is_addressed_and_not_merely_named(text, is_addressed):
    assert hearing.addresses(text, ["docs-bot", " scribe", ""]) == is_addressed
