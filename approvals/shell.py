"""Splits a shell command into the parts that rules are matched against.

It knows only the plain core of the shell's grammar, and says so when it meets anything else.
"""

import re
from dataclasses import dataclass, field

Part = tuple[str, ...]

# A quoted * or $ is spelt with one of these, so that it never equals the live one.
QUOTED = str.maketrans({"*": "\ue000", "$": "\ue001"})
UNQUOTED = str.maketrans({"\ue000": "*", "\ue001": "$"})
SUBSTITUTED = "$(...)"
MAX_DEPTH = 20

REDIRECTION = re.compile(r"[0-9]*(&>>|&>|>>|>\||>&|<&|<>|<<<|<<-|<<|>|<)(?!\()")
PLAIN_VARIABLE = re.compile(r"\$([A-Za-z_]\w*|[0-9?$!#@*-]|\{[A-Za-z_]\w*\})(?!\[)", re.ASCII)
# How Claude Code passes a text of several lines. The quoted delimiter keeps all of it literal.
LITERAL_OPENING = re.compile(r"\$\(cat <<'(\w+)'\n", re.ASCII)
SEPARATORS = ";&|\n"


@dataclass
class Command:
    # Each simple command's words; a redirection is its operator and target.
    parts: list[Part] = field(default_factory=list)
    understood: bool = True


def parse(text: str) -> Command:
    reader = Reader(text)
    reader.read_list(closer="", depth=0)
    return reader.command


class Reader:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self.command = Command(understood=text == text.translate(UNQUOTED) and "\0" not in text)

    def peek(self, length: int = 1) -> str:
        return self.text[self.at : self.at + length]

    def take(self, length: int = 1) -> str:
        self.at += length
        return self.text[self.at - length : self.at]

    def give_up(self) -> None:
        """Reading goes on, so that deny rules can still see as much as possible."""
        self.command.understood = False

    def read_list(self, closer: str, depth: int) -> None:
        words: list[str] = []
        if depth > MAX_DEPTH:
            self.give_up()
            self.at = len(self.text)
        while (char := self.peek()) and char != closer:
            if char in " \t":
                self.take()
            elif redirection := REDIRECTION.match(self.text, self.at):
                self.at = redirection.end()
                self.read_redirection(redirection[1], depth)
            elif char in SEPARATORS + "()":
                # A bracket after a word defines a function, and (( is arithmetic.
                if char == ")" or (char == "(" and (words or self.peek(2) == "((")):
                    self.give_up()
                self.end_part(words)
                if self.take() == "(":
                    self.read_list(")", depth + 1)
            elif self.peek(2) == "\\\n":
                self.take(2)
            else:
                if char == "#":
                    self.give_up()  # Quotes in a comment do not count, and we would count them.
                words.append(self.read_word(depth))
        self.end_part(words)
        if self.take() != closer:
            self.give_up()

    def end_part(self, words: list[str]) -> None:
        if words:
            self.command.parts.append(tuple(words))
            words.clear()

    def read_redirection(self, operator: str, depth: int) -> None:
        while self.peek() in (" ", "\t"):
            self.take()
        target = self.read_word(depth)
        if operator in ("<<", "<<-") or not target:
            self.give_up()
        joins_streams = operator in (">&", "<&") and target in ("0", "1", "2", "-")
        if not joins_streams and target != "/dev/null":
            self.command.parts.append((operator, target))

    def read_word(self, depth: int) -> str:
        word = ""
        while char := self.peek():
            if self.peek(2) in ("<(", ">("):
                word += self.read_substitution(depth)
            elif char in " \t()<>" + SEPARATORS:
                break
            elif char == "'":
                end = self.text.find("'", self.at + 1)
                if end < 0:
                    self.give_up()
                    end = len(self.text)
                word += self.text[self.at + 1 : end].translate(QUOTED)
                self.at = end + 1
            elif char == '"':
                word += self.read_quoted(depth)
            elif char == "\\":
                word += self.take(2)[1:].replace("\n", "").translate(QUOTED)
            elif char in "$`":
                word += self.read_expansion(depth)
            else:
                word += self.take()
        return word

    def read_quoted(self, depth: int) -> str:
        word = self.take()[:0]
        while (char := self.peek()) and char != '"':
            if char == "\\" and self.peek(2)[1:] in ("$", "`", '"', "\\", "\n"):
                word += self.take(2)[1:].replace("\n", "").translate(QUOTED)
            elif self.peek(2) == '$"':
                word += self.take().translate(QUOTED)
            elif char in "$`":
                word += self.read_literal() or self.read_expansion(depth)
            else:
                word += self.take().translate(QUOTED)
        if not self.take():
            self.give_up()
        return word

    def read_literal(self) -> str:
        """The text of `$(cat <<'EOF' … EOF)`, if that is next and every shell reads it alike."""
        if not (opening := LITERAL_OPENING.match(self.text, self.at)):
            return ""
        end = self.text.find(f"\n{opening[1]}", opening.end() - 1)
        text = self.text[opening.end() : max(end, 0)]
        closing = re.compile(rf"\n{opening[1]}\n[ \t]*\)").match(self.text, max(end, 0))
        if not (text and closing):
            return ""
        # Bash 3 can end the substitution at another bracket, and then expands what follows that.
        around = text + self.text[closing.end() :].removeprefix('"')
        if ")" in around and re.search(r'[$`"]', around):
            return ""
        self.command.parts.append(("cat",))
        self.at = closing.end()
        return text.translate(QUOTED)

    def read_expansion(self, depth: int) -> str:
        if variable := PLAIN_VARIABLE.match(self.text, self.at):
            return self.take(len(variable[0]))
        if self.peek(2) == "$(" and self.peek(3) != "$((":
            return self.read_substitution(depth)
        if self.peek() == "`":
            # Its quoting rules are its own, so only a plain one is understood.
            inner, closed, _ = self.text[self.at + 1 :].partition("`")
            self.take(len(inner) + 2)
            nested = parse(inner)
            self.command.parts += nested.parts
            if not (closed and nested.understood) or "\\" in inner:
                self.give_up()
            return SUBSTITUTED
        self.give_up()  # ${x:=y}, $((x)) and $'x' can each run or hide something.
        return self.take()

    def read_substitution(self, depth: int) -> str:
        self.take(2)
        self.read_list(")", depth + 1)
        return SUBSTITUTED
