import logging
from types import SimpleNamespace

from kombu.message import Message

from agentconsole import broker


def test_a_task_that_redis_died_under_leaves_no_traceback(caplog):
    def basic_ack(*arguments, **options):
        raise ConnectionError

    log = logging.getLogger("celery.worker.request")
    log.addFilter(broker.is_news)
    channel = SimpleNamespace(basic_ack=basic_ack, no_ack_consumers=None)
    Message("", channel=channel).ack_log_error(log, ConnectionError)
    log.error("A task failed")
    assert caplog.messages == ["A task failed"]
