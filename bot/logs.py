"""Structured logs: readable on a terminal, one JSON object a line anywhere else."""

import logging
import sys
import traceback

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

# These quote payloads, addresses or job arguments in their messages.
_SILENCED = ("slack_bolt", "slack_sdk", "procrastinate", "mcp", "httpx", "stamina", "psycopg")


def configure_logs(*, quiet: bool = False) -> None:
    """`quiet` leaves only errors, for commands whose own output is what matters."""
    level = logging.ERROR if quiet else logging.INFO
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        _without_error_text,
    ]
    render: Processor = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        [*shared, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler()
    handler.formatter = structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=shared)
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    for name in _SILENCED:
        logging.getLogger(name).setLevel(logging.CRITICAL)


def _without_error_text(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """Keep an error's type and stack. Its message could quote what someone said, or a secret."""
    given = event.pop("exc_info", None)
    error = given[1] if isinstance(given, tuple) else sys.exception() if given is True else given
    if isinstance(error, BaseException):
        frames = traceback.extract_tb(error.__traceback__)
        event["error"] = type(error).__name__
        event["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return event
