"""The bounded values that messages are made of."""

from typing import Annotated

from pydantic import BaseModel, Field

# Longer content travels as a file, and only its start stays inline.
MAX_INLINE_CHARS = 32_000

# Ids name folders and files on both sides, so they can hold no path.
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Label = Annotated[str, Field(max_length=1000)]
Inline = Annotated[str, Field(max_length=MAX_INLINE_CHARS)]
Count = Annotated[int, Field(ge=0, le=2**53)]


class Attachment(BaseModel):
    """Fetched from FILES_PATH + id with the machine's token."""

    id: Id
    name: str
    media_type: str
