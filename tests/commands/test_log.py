import pytest

from wtsafe import UsageError, log
from wtsafe.layout import State
from wtsafe.state import events

pytestmark = pytest.mark.quick


def test_log_filters_by_kind_age_and_number(repo):
    state = State(repo / ".git")
    state.dir.mkdir()
    state.events.write_text(
        '{"v": 1, "time": "2020-01-01T00:00:00Z", "event": "land"}\nnot json\n{"event": 3}\n'
    )
    for name in ("land", "watchdog_alert", "watchdog_pause"):
        events.append(state, name)

    def names(**options):
        return [event["event"] for event in log(repo=repo, **options).events]

    assert names(limit=0) == ["land", 3, "land", "watchdog_alert", "watchdog_pause"]
    assert names(kinds=["watchdog"], limit=1) == ["watchdog_pause"]
    assert names(kinds=["land"], since="1h") == ["land"]
    assert log(repo=repo, limit=1).total == 5


@pytest.mark.parametrize("options", [{"limit": -1}, {"since": "yesterday"}])
def test_bad_options_are_usage_errors(repo, options):
    with pytest.raises(UsageError):
        log(repo=repo, **options)
