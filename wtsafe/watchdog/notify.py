"""Sending one alert: to Telegram, to a command, or to Apprise URLs. No error shows a secret."""

import contextlib
import functools
import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from wtsafe import parsing
from wtsafe.config import NotifySection
from wtsafe.system import process

TOKEN_VARIABLE = "WTSAFE_TELEGRAM_TOKEN"
TIMEOUT = 20

_TELEGRAM_UNITS = 4096  # UTF-16 code units in a message
_LONGEST_WAIT = 10  # for a rate limit; a longer one is left to the next pass
_ATTEMPTS = 3


class Failure(NamedTuple):
    cause: str
    unreachable: bool = False  # the next message would fail too


# The event has at least a `text` for people.
Sender = Callable[[Mapping[str, Any]], Failure | None]


def notifiers(settings: NotifySection) -> dict[str, Sender]:
    """The configured notifiers, by names that may be stored and shown."""
    token = (os.environ.get(TOKEN_VARIABLE) or settings.telegram_token).strip()
    found: dict[str, Sender] = {}
    if token or settings.telegram_chat:
        found["telegram"] = functools.partial(_telegram, settings, token)
    if settings.command:
        found["command"] = functools.partial(_command, settings.command)
    for url in settings.urls:
        # By a digest, since the URL holds a secret.
        digest = hashlib.sha256(url.encode()).hexdigest()[:6]
        found[f"apprise-{digest}"] = functools.partial(_apprise, url)
    secrets = (token, token.partition(":")[2], settings.telegram_token, *settings.urls)
    return {name: functools.partial(_send_hiding_secrets, send, secrets) for name, send in found.items()}


def _send_hiding_secrets(send: Sender, secrets: tuple[str, ...], event: Mapping[str, Any]) -> Failure | None:
    if (failure := send(event)) is None:
        return None
    cause = failure.cause
    for secret in filter(None, secrets):
        cause = cause.replace(secret, "***")
    return failure._replace(cause=" ".join(cause.split())[:300])


def _telegram(settings: NotifySection, token: str, event: Mapping[str, Any]) -> Failure | None:
    import http.client

    if not re.fullmatch(r"[\w:-]+", token, re.ASCII):
        return Failure("notify.telegram_token is missing, or is no bot token", unreachable=True)
    if not settings.telegram_chat:
        return Failure("notify.telegram_chat is missing", unreachable=True)
    if not settings.telegram_url.startswith(("https://", "http://")):
        return Failure("notify.telegram_url must start with https:// or http://", unreachable=True)
    # Without a parse_mode, nothing in a branch name is markup.
    message = {"chat_id": settings.telegram_chat, "text": _fit(event["text"])}
    url = f"{settings.telegram_url.rstrip('/')}/bot{token}/sendMessage"
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            status, answer = _post(url, message)
        except (OSError, ValueError, http.client.HTTPException) as error:
            return Failure(f"no answer: {getattr(error, 'reason', error)}", unreachable=True)
        if status == 200 and answer.get("ok") is True:
            return None
        wait = _rate_limit_wait(status, answer)
        if wait is None or attempt == _ATTEMPTS:
            break
        time.sleep(wait)
    description = answer.get("description", "the message was not accepted")
    # Only a 400 is about this one message.
    return Failure(f"HTTP {status}: {description}", unreachable=status != 400)


def _rate_limit_wait(status: int, answer: dict[str, Any]) -> int | None:
    """The seconds that Telegram asks us to wait, if this is a rate limit that is worth waiting for."""
    if status != 429:
        return None
    parameters = answer.get("parameters")
    wait = parameters.get("retry_after", 1) if isinstance(parameters, dict) else 1
    return int(wait) if wait in range(_LONGEST_WAIT + 1) else None


def _post(url: str, message: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    import urllib.request

    # No handler for redirects, which would pass the token on, and none that raises on an error's status.
    opener = urllib.request.OpenerDirector()
    for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
        opener.add_handler(handler())
    request = urllib.request.Request(url, json.dumps(message).encode(), {"Content-Type": "application/json"})
    with opener.open(request, timeout=TIMEOUT) as response:
        body = response.read(1 << 16)
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(answer := parsing.json(body), dict):
            return response.status, answer
    return response.status, {}


def _fit(text: str) -> str:
    """Cut from the middle, since a message ends with the command to run."""
    units = text.encode("utf-16-le", "replace")
    if len(units) > 2 * _TELEGRAM_UNITS:
        half = _TELEGRAM_UNITS - 2
        units = units[:half] + "…".encode("utf-16-le") + units[-half:]
    return units.decode("utf-16-le", "ignore")


def _command(script: str, event: Mapping[str, Any]) -> Failure | None:
    # Not the checkout, where a relative command would be whatever an unexpected branch holds.
    folder = Path(os.path.expanduser("~"))
    if not folder.is_dir():
        folder = Path("/")
    line = json.dumps(event).encode() + b"\n"
    done = process.capture(["/bin/sh", "-c", script], cwd=folder, deadline=TIMEOUT, input=line)
    if done.timed_out:
        return Failure(f"it was stopped after {TIMEOUT} seconds", unreachable=True)
    if done.status:
        return Failure(f"it exited {done.status}. {(done.out + done.err).decode(errors='replace')}")
    return None


def _apprise(url: str, event: Mapping[str, Any]) -> Failure | None:
    try:
        import apprise
    except ImportError:
        return Failure("notify.urls needs Apprise: install wtsafe with its `notify` extra", unreachable=True)
    sender = apprise.Apprise()
    if not sender.add(url):
        return Failure("Apprise does not understand this entry of notify.urls", unreachable=True)
    body = event["text"].encode(errors="replace").decode()
    # Without the format, it would pass a branch name's < and & on as markup.
    if sender.notify(title="wtsafe", body=body, body_format=apprise.NotifyFormat.TEXT):
        return None
    return Failure("the service did not accept the message", unreachable=True)
