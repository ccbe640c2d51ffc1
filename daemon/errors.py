from daemon import wire

# A service sets it to the exit status after which its manager does not start the daemon again.
UNWELCOME_VARIABLE = "AGENTCONSOLE_UNWELCOME_STATUS"


class Fatal(Exception):
    """The daemon cannot go on. The message names the cause and what to do."""


class Unwelcome(Fatal):
    """The server has turned the daemon away, and starting it again cannot help."""


class Failed(Exception):
    """A turn or a request cannot go on, for a reason that a person can act on."""

    def __init__(self, layer: wire.Layer, message: str, advice: str) -> None:
        super().__init__(f"{message} {advice}")
        self.layer = layer
        self.message = message
        self.advice = advice


class OutOfQuota(Failed):
    def __init__(self, said: str, quota: wire.Quota) -> None:
        advice = "Wait for the limit to reset, add credit, or give the agent another key or model."
        super().__init__("model", f"The model's quota or rate limit is used up: {said}", advice)
        self.quota = quota


def as_failure(error: BaseException) -> Failed:
    if isinstance(error, Failed):
        return error
    if isinstance(error, OSError):
        return Failed(
            "machine",
            f"The machine refused an operation: {error}",
            "Check the free space and the permissions of the daemon's data folder.",
        )
    return Failed(
        "machine",
        f"The daemon met an unexpected error: {error!r}",
        "Try again. If it repeats, report it with the daemon's log.",
    )
