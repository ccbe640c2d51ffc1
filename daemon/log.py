import logging
import os
import sys

from daemon.masking import Masker
from daemon.wire import logs

log = logging.getLogger("daemon")
# Learns every secret that passes through the daemon, whichever session it belongs to.
every_secret = Masker()


def log_to_standard_error() -> None:
    try:
        form, level = logs.options(os.environ, "info")
    except ValueError as error:
        sys.exit(str(error))
    handler = logs.to_standard_error(form, every_secret.text)
    # Below warnings, libraries write whole requests, with their keys.
    libraries = logging.ERROR if level == "ERROR" else logging.WARNING
    logging.basicConfig(handlers=[handler], level=libraries, force=True)
    log.setLevel(level)
    # The SDK logs whole messages for every update of a kind that it does not know.
    logging.getLogger("acp").setLevel(logging.CRITICAL)
