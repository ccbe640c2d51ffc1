"""What this process counts of its own work. No label takes a value that a client chose."""

from functools import cache
from importlib.metadata import version

from django.conf import settings

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Meters:
    def __init__(self) -> None:
        import prometheus_client as prometheus

        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        build = prometheus.Info("agentconsole_build", "What this process runs.", registry=registry)
        build.info({"version": version("agentconsole")})
        self.requests = prometheus.Counter(
            "agentconsole_requests", "Requests answered.", ["area", "status"], registry=registry
        )
        self.request_seconds = prometheus.Histogram(
            "agentconsole_request_seconds",
            "Time to an answer, for all but long polls.",
            ["area"],
            buckets=SECONDS,
            registry=registry,
        )
        self.sockets = prometheus.Gauge(
            "agentconsole_sockets", "Open WebSockets.", ["kind"], registry=registry
        )
        self.sockets_opened = prometheus.Counter(
            "agentconsole_sockets_opened", "WebSockets dialled.", ["kind"], registry=registry
        )
        self.tasks = prometheus.Counter(
            "agentconsole_tasks", "Background tasks run.", ["task", "outcome"], registry=registry
        )


@cache
def ours() -> Meters | None:
    """None unless somebody can read them, which spares the import."""
    return Meters() if settings.METRICS_TOKEN else None
