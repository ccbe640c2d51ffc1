"""A stand-in for OpenAI's /audio/transcriptions, which refuses what that one refuses."""

import io
import wave
from email.parser import BytesParser
from email.policy import HTTP

from tests.fakes import judges

MODEL = "small-ears"
MAX_REQUEST_BYTES = 25 * 2**20
PARTS = {"file", "model", "language", "prompt", "response_format", "temperature"}
# It goes by the file's ending, and then fails on content that is of another kind.
MARKS = {"wav": b"WAVE", "flac": b"fLaC", "ogg": b"OggS", "oga": b"OggS", "webm": b"webm"}
MARKS |= {"m4a": b"ftyp", "mp4": b"ftyp", "mp3": b"ID3", "mpga": b"ID3", "mpeg": b"\x01\xba"}


def sound(seconds=1.0, level=1):
    with wave.open(data := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes([level]) * int(8000 * seconds))
    return data.getvalue()


def error(status, message, code=None):
    kind = "invalid_request_error"
    return status, {"error": {"message": message, "type": kind, "param": None, "code": code}}


class Handler(judges.Handler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(*self.outcome(self.server.service, body))

    def outcome(self, service, body):
        given = self.headers.get("Authorization")
        if self.path != "/v1/audio/transcriptions":
            return error(404, f"Invalid URL (POST {self.path})")
        if given != (service.key and f"Bearer {service.key}"):
            return error(401, f"Incorrect API key provided: {given}", "invalid_api_key")
        if len(body) > MAX_REQUEST_BYTES:
            return error(413, f"Maximum content size limit ({MAX_REQUEST_BYTES}) exceeded")
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        form = BytesParser(policy=HTTP).parsebytes(head + body)
        parts = {p.get_param("name", header="content-disposition"): p for p in form.iter_parts()}
        if form.defects or not {"file", "model"} <= parts.keys() <= PARTS:
            return error(400, "Could not parse multipart form")
        values = {name: part.get_payload(decode=True) for name, part in parts.items()}
        service.requests.append(values | {"filename": parts["file"].get_filename()})
        if values["model"] != MODEL.encode():
            return error(404, "The model does not exist", "model_not_found")
        if values.get("response_format", b"json") != b"json":
            return error(400, "This model answers only in JSON", "unsupported_value")
        if service.scripted:
            step = service.scripted.pop(0)
            return error(step, f"{given} failed") if isinstance(step, int) else (200, step)
        return heard(service, parts["file"].get_filename().rpartition(".")[2], values["file"])


def heard(service, ending, data):
    if ending not in MARKS or MARKS[ending] not in data[:64]:
        return error(400, f"Invalid file format. Supported formats: {sorted(MARKS)}")
    if ending == "wav":
        with wave.open(io.BytesIO(data)) as reader:
            if reader.getnframes() < reader.getframerate() / 10:
                return error(400, "Audio file is too short.", "audio_too_short")
            if not any(reader.readframes(reader.getnframes())):
                return 200, {"text": ""}
    return 200, {"text": f" {service.words}"}


class Transcriber(judges.Service):
    """It hears `words` in all but silence. `scripted` holds the next statuses or bodies."""

    def __init__(self):
        super().__init__()
        self.server.RequestHandlerClass, self.words = Handler, "Order ten boxes of paper."

    def settings(self):
        return {"url": f"{self.url}/v1", "model": MODEL, "key": self.key}
