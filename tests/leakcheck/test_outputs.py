import itertools

import pytest

from tests.support.repos import Repo
from wtsafe.leakcheck import outputs, scan

pytestmark = pytest.mark.quick


@pytest.fixture
def run(tmp_path):
    numbers = itertools.count()

    def outcome(files):
        token = f"token{next(numbers)}"
        top = tmp_path / token
        Repo(top).write({name: text.replace("HERE", str(top)) for name, text in files.items()})
        return outputs.RunOutcome(0, outputs.collect(top, token, files, {}))

    return outcome


@pytest.mark.parametrize(
    ("first", "second", "trial", "differences"),
    [
        ({"a": "HERE"}, {"a": "HERE"}, {"a": "HERE"}, []),
        ({"a": "HERE"}, {"a": "HERE"}, {"a": "/the/donor"}, ["a has other content"]),
        ({"a": "v1"}, {"a": "v1"}, {"a": "v2"}, ["a has other content"]),
        ({"a": "ok at 10:01"}, {"a": "ok at 10:02"}, {"a": "ok at 9:59.5"}, []),
        ({"a": "ok at 10:01"}, {"a": "ok at 10:02"}, {"a": "stale at 10:03"}, ["a has other content"]),
        ({"a": "x\ny"}, {"a": "y\nx"}, {"a": "x"}, ["a has other content"]),
        ({"a": "cat"}, {"a": "dog"}, {"a": "eel"}, []),
        ({"a": "cat"}, {"a": "dog"}, {"a": ""}, ["a has other content"]),
        ({"a": "1ms", "b": "1ms"}, {"a": "1ms", "b": "2ms"}, {"a": "3ms", "b": "1ms"}, []),
        ({"d/x/1.js": ""}, {"d/y/2.js": ""}, {"d/z/3.js": ""}, []),
        ({"d/x/1.js": ""}, {"d/y/2.js": ""}, {}, ["d/*.js was not produced"]),
        ({"1.js": "", "2.js": ""}, {"3.js": "", "4.js": ""}, {"5.js": ""}, ["*.js has fewer files"]),
        ({}, {}, {"new.txt": ""}, ["new.txt was produced, unlike in a control"]),
    ],
)
def test_only_what_the_controls_agree_on_counts(run, first, second, trial, differences):
    baseline = outputs.Baseline([run(first), run(second)])

    assert baseline.disagreement() == ""
    assert baseline.differences(run(trial)) == differences


def test_a_file_rewritten_as_it_was_is_no_output(tmp_path):
    (tmp_path / "a").write_text("formatted")

    assert outputs.collect(tmp_path, "token", ["a"], {"a": scan.digest(tmp_path / "a")}) == {}
