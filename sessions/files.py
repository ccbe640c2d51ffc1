"""Files that people attach and that agents leave."""

import base64
import mimetypes
from collections.abc import Sequence
from typing import Any

from django.core.files import File as Content
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import UploadedFile
from django.db.models import Q, QuerySet
from django.http import FileResponse

from core.errors import Invalid, NotFound, TooLarge
from core.files.storage import delete_on_commit
from daemon import wire
from orgs.access import check_may_act
from orgs.models import Member
from sessions.models import File, FilePart, Session

MAX_ATTACHMENTS = 10
# The only types that a browser may show inline; told by content, since names can lie.
IMAGE_SIGNATURES = {
    "image/png": (0, b"\x89PNG\r\n\x1a\n"),
    "image/jpeg": (0, b"\xff\xd8\xff"),
    "image/gif": (0, b"GIF8"),
    "image/webp": (8, b"WEBP"),
}
UNKNOWN_TYPE = "application/octet-stream"


def media_type(name: str, start: bytes) -> str:
    for image_type, (offset, signature) in IMAGE_SIGNATURES.items():
        if start.startswith(signature, offset):
            return image_type
    guess = mimetypes.guess_type(name)[0] or UNKNOWN_TYPE
    return UNKNOWN_TYPE if guess.startswith("image/") else guess


def store(file: File, name: str, content: Content[bytes]) -> File:
    file.name = "".join(c if c.isprintable() else "_" for c in name)[-255:] or "file"
    file.size = content.size
    file.media_type = media_type(file.name, content.read(16))
    file.content.save(f"{file.pk[:2]}/{file.pk}", content, save=False)
    file.save(force_insert=True)
    return file


def upload(member: Member, uploads: Sequence[UploadedFile[bytes]]) -> list[File]:
    check_may_act(member, "upload a file")
    check_count(len(uploads))
    for content in uploads:
        if (content.size or 0) > wire.MAX_FILE_BYTES:
            limit = wire.MAX_FILE_BYTES // 2**20
            raise TooLarge(f"{content.name} is larger than the limit of {limit} MB.", "files")
    owner = {"org": member.org, "uploaded_by": member.user, "purpose": File.Purpose.ATTACHMENT}
    return [store(File(**owner), content.name or "", content) for content in uploads]


def check_count(count: int) -> None:
    if count > MAX_ATTACHMENTS:
        raise TooLarge(f"A message may carry at most {MAX_ATTACHMENTS} files.", "files")


def attach(member: Member, file_ids: Sequence[str], **owner: Any) -> list[dict[str, Any]]:
    """`owner` is the session or the thread that they now belong to."""
    if not file_ids:
        return []
    check_count(len(file_ids))
    uploads = File.objects.filter(
        org=member.org, uploaded_by=member.user, session=None, thread=None
    )
    found = uploads.in_bulk(file_ids)
    if missing := [file_id for file_id in file_ids if file_id not in found]:
        raise Invalid(f"{missing[0][:40]} is not an unused upload of yours.", "files")
    uploads.filter(pk__in=file_ids).update(**owner)
    return [describe(found[file_id]) for file_id in dict.fromkeys(file_ids)]


def of_session(session: Session) -> QuerySet[File]:
    own = File.objects.filter(Q(session=session) | Q(thread=session.conversation_id))
    return own.exclude(purpose=File.Purpose.SCREENSHOT)  # Those belong to their steps.


def describe(file: File) -> dict[str, Any]:
    return {
        "id": file.pk,
        "name": file.name,
        "media_type": file.media_type,
        "size": file.size,
        "is_image": file.media_type in IMAGE_SIGNATURES,
    }


def receive_part(session: Session, part: wire.FilePart) -> File | None:
    """Returns the file once its last part is here."""
    data = base64.b64decode(part.data, validate=True)
    if not part.last:
        FilePart.objects.create(session=session, daemon_id=part.file, data=data)
        return None
    parts = FilePart.objects.filter(session=session, daemon_id=part.file)
    whole = b"".join([*parts.order_by("pk").values_list("data", flat=True), data])
    parts.delete()
    file = File(org_id=session.org_id, session=session, purpose=part.purpose, daemon_id=part.file)
    return store(file, part.name, ContentFile(whole))


def find_content(session: Session, daemon_id: str | None) -> str | None:
    """Our id for a file that a daemon names by its own."""
    if not daemon_id:
        return None
    found = session.files.filter(daemon_id=daemon_id).order_by("created_at").last()
    return found.pk if found else None


def delete(files: QuerySet[File]) -> None:
    for file in files:
        delete_on_commit(file.content.name or "")
    files.delete()


def respond(file: File) -> FileResponse:
    """Whatever the file holds, the browser never runs it as part of the console."""
    is_text = file.purpose == File.Purpose.CONTENT
    is_image = file.media_type in IMAGE_SIGNATURES
    shown_as = "text/plain; charset=utf-8" if is_text else file.media_type
    try:
        content = file.content.open("rb")
    except FileNotFoundError:
        raise NotFound("This file's content is missing from the storage.") from None
    return FileResponse(
        content,
        as_attachment=not (is_text or is_image),
        filename=file.name.rpartition("/")[2],
        content_type=shown_as if is_text or is_image else UNKNOWN_TYPE,
        headers={"Content-Security-Policy": "sandbox", "Cache-Control": "private, no-store"},
    )
