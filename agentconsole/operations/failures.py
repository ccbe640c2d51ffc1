"""What the disk, the database and the file storage raise, as a message for the operator."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import Error

from agentconsole.data import StartError
from core.errors import Unavailable

# Those of libraries that are imported only where they are configured.
OUTSIDE = ("psycopg", "botocore", "boto3")


def cause_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    text = str(getattr(error, "cause", "") or error) or type(error).__name__
    return " ".join(text.partition("\n")[0].split()).rstrip(".")


@contextmanager
def explained(failure: str, outcome: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_outside = type(error).__module__.startswith(OUTSIDE)
        if is_outside or isinstance(error, OSError | Error | sqlite3.Error | Unavailable):
            raise StartError(f"{failure}: {cause_of(error)}. {outcome}".strip()) from None
        raise
