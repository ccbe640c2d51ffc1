"""An S3 bucket. Imported only where there is one, since boto3 is heavy."""

import threading
from typing import Any

from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from django.core.files.base import ContentFile
from storages.backends.s3 import S3Storage


class Bucket(S3Storage):  # type: ignore[misc]
    def __init__(self, addressing_style: str = "auto", **options: str) -> None:
        client = Config(
            s3={"addressing_style": addressing_style},
            signature_version="s3v4",
            connect_timeout=5,
            read_timeout=15,
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=50,
            # Many S3-compatible servers refuse the trailing checksums that boto3 would add.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        # In one piece, so that a crash leaves no parts behind to be paid for.
        whole = TransferConfig(multipart_threshold=2**30, use_threads=False)
        super().__init__(client_config=client, transfer_config=whole, **options)
        self.connecting = threading.Lock()
        self.shared: Any = None

    @property
    def connection(self) -> Any:
        """One for each thread would cost megabytes. Only its client, which is safe, does work."""
        with self.connecting:
            if self.shared is None:
                self.shared = super().connection
        return self.shared

    def _open(self, name: str, mode: str = "rb") -> ContentFile:  # type: ignore[type-arg]
        """One request, where the library's own would make three or more."""
        client = self.connection.meta.client
        try:
            found = client.get_object(Bucket=self.bucket_name, Key=self._normalize_name(name))
        except client.exceptions.NoSuchKey:
            raise FileNotFoundError(name) from None
        return ContentFile(found["Body"].read(), name)

    def _get_write_parameters(self, name: str, content: Any = None) -> dict[str, str]:
        # A .tar.gz would be labelled as gzip-encoded, and some servers then hand it out unpacked.
        return {"ContentType": "application/octet-stream"}
