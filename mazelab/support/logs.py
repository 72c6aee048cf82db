"""The two ends of any relay of log records from worker processes to their parent."""

import logging


class Dispatcher(logging.Handler):
    """In the parent: hands each record to the logger of its name.

    Of the records that share a `once` topic, only the first is passed on.
    """

    def __init__(self) -> None:
        super().__init__()
        self._topics: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        topic = getattr(record, "once", None)
        logger = logging.getLogger(record.name)
        if topic not in self._topics and logger.isEnabledFor(record.levelno):
            logger.handle(record)
        if topic:
            self._topics.add(topic)


def send_records_to(handler: logging.Handler, level: int) -> None:
    """In a worker: give every record and warning of at least this level to one handler."""
    for logger in _all_loggers():  # A fork has inherited the parent's handlers.
        logger.handlers, logger.propagate = [], True
    logging.basicConfig(handlers=[handler], level=level, format="%(message)s")
    logging.captureWarnings(True)


def lowest_level() -> int:
    """The least severe level that any of this process's loggers lets through."""
    return min(logger.getEffectiveLevel() for logger in _all_loggers())


def _all_loggers() -> list[logging.Logger]:
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return [logger for logger in loggers if isinstance(logger, logging.Logger)]
