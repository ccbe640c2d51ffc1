"""Speech to text, through an OpenAI-compatible service. No audio is stored.

No error quotes the service, which may quote its key.
"""

import io
import json
import re
import wave
from threading import BoundedSemaphore

from django.core.files.uploadedfile import UploadedFile

from core import outbound
from core.errors import Conflict, Invalid, Refusal, TooLarge, Unavailable
from core.ids import new_key
from orgs.models import Member
from triggers.actions import transcribers
from triggers.actions.models import Transcriber

# OpenAI takes a request of 25 MiB, which leaves room for the rest of the form.
MAX_BYTES = 25_000_000
MAX_ANSWER_BYTES = 2**22
SECONDS = 180
NOT_SET_UP = "No transcription service is set up. An admin can add one under Settings."
# Services go by a file's ending, and phones often give the wrong one. So it is told by content.
FORMATS = {
    "wav": rb"RIFF....WAVE",
    "flac": rb"fLaC",
    "ogg": rb"OggS",
    "webm": rb"\x1a\x45\xdf\xa3",
    "m4a": rb"....ftypM4A",
    "mp4": rb"....ftyp",
    "mp3": rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "mpeg": rb"\x00\x00\x01\xba",
}
MEDIA_TYPES = {"m4a": "mp4", "mp3": "mpeg"}
CAUSES = {
    400: "refused the audio. It may be damaged or too long, or the model or language may be wrong",
    401: "refused the key",
    402: "wants payment",
    403: "refused the key",
    404: "knows no such address or model",
    413: "takes no audio of this size",
    429: "is limiting requests, or the account's quota is used up",
}
# People wait for these on the requests' threads, which a dead service must not use up.
_waiters = BoundedSemaphore(8)


def transcribe(member: Member, upload: UploadedFile[bytes] | None) -> str:
    if not (service := transcribers.of(member.org_id)):
        raise Conflict(NOT_SET_UP)
    if not (upload and upload.size):
        raise Invalid("The recording is empty.")
    if upload.size > MAX_BYTES:
        raise TooLarge(f"Audio may have {MAX_BYTES // 10**6} MB. Split it, or save it as MP3.")
    if text := ask(service, upload.read()):
        return text
    raise Invalid("No speech was heard in it. Check the microphone, or type the text.")


def test(member: Member) -> str:
    if not (service := transcribers.access(member)):
        raise Conflict(NOT_SET_UP)
    with wave.open(silence := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(bytes(32_000))
    ask(service, silence.getvalue())
    return f"It works: {service.model} accepted a second of silence."


def ending_of(sound: bytes) -> str:
    for ending, signature in FORMATS.items():
        if re.match(signature, sound, re.DOTALL):
            return ending
    raise Invalid(f"This is not audio that can be transcribed. Use {', '.join(sorted(FORMATS))}.")


def form_data(service: Transcriber, sound: bytes, boundary: str) -> bytes:
    ending, start = ending_of(sound), f"--{boundary}\r\nContent-Disposition: form-data; name="
    settings = {"model": service.model, "language": service.language, "response_format": "json"}
    head = "".join(f'{start}"{k}"\r\n\r\n{value}\r\n' for k, value in settings.items() if value)
    head += f'{start}"file"; filename="audio.{ending}"\r\n'
    head += f"Content-Type: audio/{MEDIA_TYPES.get(ending, ending)}\r\n\r\n"
    return b"".join([head.encode(), sound, f"\r\n--{boundary}--\r\n".encode()])


def ask(service: Transcriber, sound: bytes) -> str:
    boundary = new_key()
    status, answer = post(service, form_data(service, sound, boundary), boundary)
    if status == 400 and b"audio_too_short" in answer:
        raise Invalid("The recording is too short.")
    if status != 200:
        cause = "has moved" if 300 <= status < 400 else CAUSES.get(status, "failed")
        raise Unavailable(f"The transcription service {cause} (status {status}).")
    try:
        return str(
            json.loads(answer)["text"].replace("\0", "").strip().encode(errors="replace"), "utf-8"
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unavailable("The transcription service answered with no transcript.") from None


def post(service: Transcriber, body: bytes, boundary: str) -> tuple[int, bytes]:
    headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
    headers |= {"Authorization": f"Bearer {service.key}"} if service.key else {}
    url = service.url + transcribers.ROUTE
    if not _waiters.acquire(blocking=False):
        raise Unavailable("Too many recordings are being transcribed. Try again in a moment.")
    try:
        with outbound.opened("POST", url, headers, body, SECONDS) as response:
            return response.status, outbound.read(response, "It", MAX_ANSWER_BYTES)
    except Unavailable:
        problem = f"could not be reached, broke off, or took more than {SECONDS} seconds"
        raise Unavailable(f"The transcription service {problem}.") from None
    except Refusal as refusal:
        raise Unavailable(f"The transcription service cannot be used. {refusal}") from None
    finally:
        _waiters.release()
