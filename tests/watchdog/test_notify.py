import json
import sys
import time

import pytest

from tests.support import telegram as stand_in
from tests.support.telegram import TOKEN, rate_limit
from wtsafe.config import NotifySection
from wtsafe.watchdog import notify

pytestmark = pytest.mark.quick


@pytest.fixture
def telegram(monkeypatch):
    with stand_in.serving(monkeypatch) as server:
        yield server


def send(text="hello", **settings):
    (sender,) = notify.notifiers(NotifySection(**settings)).values()
    return sender({"text": text})


def test_telegram_gets_plain_text(telegram):
    assert send("a_b <i> *é* \udcff", **telegram.settings()) is None
    assert telegram.requests == [(f"/bot{TOKEN}/sendMessage", {"chat_id": 42, "text": "a_b <i> *é* ?"})]


def test_token_in_the_environment_wins(telegram, monkeypatch):
    monkeypatch.setenv("WTSAFE_TELEGRAM_TOKEN", "7:other\n")
    send(**telegram.settings())
    assert telegram.requests[0][0] == "/bot7:other/sendMessage"


def test_long_message_keeps_both_ends(telegram):
    send(f"start {'🌳' * 5000} end", **telegram.settings())
    (text,) = telegram.messages
    assert text.startswith("start") and text.endswith("end") and len(text.encode("utf-16-le")) <= 2 * 4096


def test_short_rate_limit_is_waited_out_and_a_long_one_is_not(telegram, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    telegram.answers = [rate_limit(2), (429, "")]
    assert send(**telegram.settings()) is None
    telegram.answers = [rate_limit(600)]
    assert "429" in send(**telegram.settings()).cause
    assert (waits, telegram.messages) == ([2, 1], ["hello"])


@pytest.mark.parametrize(
    "answer",
    [
        (500, "<html>"),
        (200, "a captive portal"),
        (302, ""),
        (404, {"ok": False, "description": f"no /bot{TOKEN}/ or {TOKEN.replace(':', '%3A')}"}),
    ],
)
def test_other_answers_are_failures_without_the_token(telegram, answer):
    telegram.answers = [answer]
    cause = send(**telegram.settings()).cause
    assert str(answer[0]) in cause and "secret" not in cause and len(telegram.requests) == 1


@pytest.mark.parametrize(
    "change", [{"telegram_token": "1:secret /x"}, {"telegram_token": ""}, {"telegram_chat": ""}]
)
def test_bad_settings_are_named(telegram, change):
    cause = send(**telegram.settings() | change).cause
    assert next(iter(change)) in cause and "secret" not in cause and not telegram.requests


def test_server_that_never_answers_is_a_failure(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(notify, "TIMEOUT", 0.1)
    with stand_in.Telegram() as silent:
        failure = send(**silent.settings())
    assert failure.unreachable and "secret" not in failure.cause


def test_command_gets_the_event_as_json(home):
    assert send("$(touch pwned)", command="cat >event") is None
    assert json.loads((home / "event").read_text()) == {"text": "$(touch pwned)"}
    assert send(command="echo broken; exit 3").cause == "it exited 3. broken"


def test_command_that_hangs_is_stopped(monkeypatch):
    monkeypatch.setattr(notify, "TIMEOUT", 0.1)
    assert "stopped" in send(command="sleep 600").cause


def test_apprise_urls(telegram, monkeypatch):
    url = telegram.url.replace("http", "json") + "/secret"
    assert send("a <b> & c", urls=(url,)) is None
    assert telegram.requests[0][1]["message"] == "a <b> & c"
    telegram.answers = [(500, "")]
    assert "secret" not in send(urls=(url,)).cause
    assert "does not understand" in send(urls=("secret",)).cause
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "`notify` extra" in send(urls=(url,)).cause
