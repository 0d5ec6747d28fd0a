"""Tells the user what long work is doing. The command line and Airflow both show this logger."""

import logging

LOGGER = logging.getLogger("measurement")


def say(message: str) -> None:
    LOGGER.info("%s", message)


def warn(message: str) -> None:
    LOGGER.warning("%s", message)
