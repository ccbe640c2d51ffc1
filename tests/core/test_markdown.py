from html.parser import HTMLParser

import pytest

from core import markdown


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '<div hx-post="/o/default/agents/a/remove" hx-trigger="load">x</div>',
        "[x](javascript:alert(1))",
        "[x](data:text/html,<script>alert(1)</script>)",
        "[x](/o/default/sign-out)",
        "![x](https://example.com/pixel.png)",
        '[x](https://example.com "a\\" hx-get=\\"/x")',
        '```"><img src=x>\ncode\n```',
        "```html\n<img src=x>\n```",
        "| a |\n|--:|\n| <b onclick=x> |",
    ],
)
def test_an_agents_text_stays_text(text):
    tags = Tags(markdown.render(text)).found
    assert tags
    for tag, attributes in tags:
        assert tag not in ("script", "img", "div", "b")
        assert attributes.keys() <= {"href", "title", "target", "rel", "class"}
        assert attributes.get("href", "https:").startswith("https:")


def test_code_is_highlighted_and_an_unknown_language_is_not():
    assert '<span class="t-k">def</span>' in markdown.render("```python\ndef f(): pass\n```")
    assert "<span" not in markdown.render("```nosuchlanguage\ndef f(): pass\n```")


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("One.\n\nTwo.", "Two."),
        ("One.\n\n", None),
        ("\n\nOne.", None),
        ("- item\n\n  more of it\n\nAfter.", "After."),
        ("```\na\n\nb\n```\n\nAfter.", "After."),
        ("````\n```\n\nstill code", None),
        ("~~~\n```\n\nb\n~~~\n\nAfter.", "After."),
    ],
)
def test_a_paragraph_ends_only_where_the_rest_can_stand_alone(text, rest):
    at = markdown.next_paragraph(text)
    assert (None if at is None else text[at:]) == rest


def test_nothing_closes_a_fence_that_we_wrote():
    html = markdown.render(markdown.fenced("```\n# not a heading\n`````"))
    assert [tag for tag, _ in Tags(html).found] == ["pre", "code"]


def test_a_flood_of_brackets_is_shown_as_plain_text():
    flood = "[" * (markdown.MAX_BRACKETS + 1)
    assert markdown.render(f"**<b>{flood}") == f'<p class="lines">**&lt;b&gt;{flood}</p>'


def test_a_list_of_tasks_has_boxes():
    html = markdown.render("- [ ] `a` passes\n- [X] b\n- c [ ] d\n-\n  ```\n  [ ] e\n  ```")
    assert '"task">☐ <code>a</code> passes</li>\n<li class="task">☑ b</li>\n<li>c [ ] d<' in html
    assert "[ ] e" in html
