"""An app's private key, however it was pasted."""

import base64
import re
from functools import lru_cache

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from platforms.contract import PlatformError

ADVICE = "Paste the whole .pem file that GitHub made under Private keys, not its fingerprint."


@lru_cache(16)  # Checking a key takes a tenth of a second.
def tidied(pasted: str) -> str:
    """Its line breaks may be lost or written as `\\n`, and a secret store may have encoded it."""
    try:
        data = decoded(pasted)
        if b"PRIVATE KEY" in data:
            data = decoded(data.decode())
        key = forms.load_der_private_key(data, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise PlatformError(f"The private key cannot be read. {ADVICE}")
    pem = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    return pem.decode()


def decoded(text: str) -> bytes:
    inner = re.split(r"BEGIN [A-Z ]*KEY", text)[-1]
    inner = re.split(r"END [A-Z ]*KEY", inner)[0]
    return base64.b64decode(re.sub(r"\\[rn]|[^A-Za-z0-9+/]", "", inner) + "==")
