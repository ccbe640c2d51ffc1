"""The files of a library that is kept here: skills as the console's form has them, and the rest."""

import binascii
from base64 import b64decode, b64encode
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, WrapSerializer

from agentconsole.config.section import Applying, Values
from agents.skills import versions, writing
from agents.skills.engine import cases, tree
from agents.skills.models import Library
from core.api import Body
from core.errors import Invalid, Refusal
from core.matching import embeddings


class Content(Body):
    text: str = ""
    base64: str = ""
    executable: bool | None = None  # By default, if it begins with #!.


# Nearly every file is just its text.
FileEntry = Annotated[
    Content,
    BeforeValidator(lambda given: given if isinstance(given, dict) else {"text": given}),
    WrapSerializer(lambda content, dump: as_short(dump(content))),
]


def as_short(content: Values) -> Any:
    is_text = not content.get("base64") and content.get("executable") is None
    return content.get("text", "") if is_text else content


def show(library: Library) -> Values:
    skills, files = [], {}
    is_ours = library.kind not in (Library.Kind.GIT, Library.Kind.BUNDLED)
    found = versions.files_of(library.head) if is_ours else {}
    for path, file in sorted(found.items()):
        if skill := as_skill(path, file):
            skills.append(skill)
        else:
            files[path] = as_content(file)
    return {"skills": skills, "files": files}


def as_skill(path: str, file: tree.File) -> Values | None:
    """Only if writing it so gives the same bytes again."""
    import yaml

    name, _, rest = path.partition("/")
    if rest != "SKILL.md" or not file.data.startswith(b"---\n"):
        return None
    with suppress(ValueError, TypeError, AttributeError, RecursionError, Refusal, yaml.YAMLError):
        head, _, body = file.data.decode().removeprefix("---\n").partition("\n---\n\n")
        fields = yaml.safe_load(head)
        skill = {"name": name, "description": fields.get("description")}
        skill |= {"triggers": fields.get("triggers", []), "body": body}
        if writing.compose(**skill) == file:
            return skill
    return None


def as_content(file: tree.File) -> Values:
    unusual = (
        {} if file.executable == file.data.startswith(b"#!") else {"executable": file.executable}
    )
    with suppress(UnicodeError):
        if b"\0" not in file.data:
            return {"text": file.data.decode()} | unusual
    return {"base64": b64encode(file.data).decode()} | unusual


def as_file(path: str, given: Any) -> tree.File:
    content = Content(text=given) if isinstance(given, str) else Content(**given)
    try:
        data = b64decode(content.base64) if content.base64 else content.text.encode()
    except (binascii.Error, ValueError):
        raise Invalid(f"{path[:100]} is not valid Base64.", "files") from None
    executable = data.startswith(b"#!") if content.executable is None else content.executable
    return tree.File(data, executable=executable)


def wanted_files(given: Values) -> tree.Tree:
    files = {path: as_file(path, content) for path, content in given.get("files", {}).items()}
    for number, skill in enumerate(given.get("skills", [])):
        path = f"{skill['name']}/SKILL.md"
        try:
            if path in files:
                raise Invalid(f"{path} is given twice.", "name")
            files[path] = writing.compose(**{"triggers": []} | skill)
        except Invalid as refusal:
            raise Invalid(str(refusal), f"skills.{number}.{refusal.field}") from None
    return files


def save(applying: Applying, library: Library) -> None:
    """As one new version. Files that are not named stay, except with `exact`."""
    wanted = wanted_files(applying.given)
    if library.kind in (Library.Kind.GIT, Library.Kind.BUNDLED):
        if wanted:
            source = "a Git repository" if library.kind == Library.Kind.GIT else "agentconsole"
            raise Invalid(f"A library from {source} gets its skills from there.", "skills")
        return
    files = wanted if applying.exact else versions.files_of(library.head) | wanted
    if tree.digest(files) == (library.head.digest if library.head else tree.digest({})):
        return
    readable = versions.unpack(versions.pack(files), "files")[0]
    if odd := [path for path in files if path not in readable or not path.isprintable()]:
        cause = "is not a path such as deploy/scripts/check.sh that no folder has"
        raise Invalid(f"{odd[0][:100]!r} {cause}.", "files")
    # Evals may fetch the embedding model, so it is loaded between the passes.
    has_cases = library.cases.exists() or any(path.endswith(cases.FILE_NAME) for path in files)
    is_ready = has_cases and applying.ask("embedding model", load_model, False)
    if candidate := versions.prepare(library, files, run_evals=is_ready):
        version = candidate.version
        applying.undo.append(lambda: version.archive.delete(save=False))
        versions.store(library, candidate, applying.member.user.email, "Applied from a file")
        for skill in version.contents.skills:
            if skill.broken:
                applying.notes.append(
                    f"No agent gets {skill.path} of {library.name}: {skill.broken}"
                )


def load_model() -> bool:
    if model := embeddings.shared():
        model.ready(wait=True)
    return True
