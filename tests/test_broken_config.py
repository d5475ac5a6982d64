"""A config that doesn't load is kept from landing, and doesn't stop what a person needs to get out."""

import pytest

from tests.support.landing import outcomes, work
from tests.support.repos import run
from wtsafe import UsageError, create, land, log, override, remove, restore, watchdog_run


@pytest.mark.parametrize(
    "files",
    [
        {".wtsafe.toml": '[land]\nchek = "true"\n'},
        {".wtsafe.toml": '[notify]\ncommand = "true"\n'},
        {".wtsafe.toml": b"# caf\xe9\n"},
        {".wtsafe.toml/a": ""},
        {".wtsafe.toml": '[repo]\nprotected = "mian"\n'},
        {".wtsafe.toml": '[deps]\ndirs = ["../web"]\n'},
    ],
)
def test_land_refuses_it(repo, files):
    tree = work(repo, "a", files)
    (result,) = land("a", repo=repo).results
    assert (result.outcome, result.files) == ("refused", (".wtsafe.toml",))
    tree.git("rm", "-qr", ".wtsafe.toml")
    tree.commit({".wtsafe.toml": '\ufeff[land]\r\ncheck = "true"\r\n'})
    assert outcomes(land("a", repo=repo)) == ["landed"]


@pytest.mark.parametrize("text", ["[land\n", b"\xff"])
def test_override_restore_and_the_watchdog_go_on(repo, text):
    work(repo, "a").write({"draft.txt": "draft"})
    remove("a", repo=repo, force=True)
    repo.commit({".wtsafe.toml": text})
    restored = restore("a", repo=repo)
    assert (restored.path / "draft.txt").exists() and ".wtsafe.toml" in restored.warnings[0]
    assert override(["true"], reason="fix", repo=repo).status == 0
    assert [finding.kind for finding in watchdog_run(repo=repo).repositories[0].findings][:1] == ["config"]
    assert log(repo=repo, kinds=["override"]).total


def test_the_keys_that_load_still_count(repo):
    repo.configure('[watchdog]\ngrace = "0s"\nrepair = "no"\n[lnad]\ncheck = ""\n')
    repo.git("switch", "-qc", "stray")
    found = watchdog_run(repo=repo).repositories[0].findings
    assert [(finding.kind, finding.action) for finding in found] == [
        ("config", "alerted"),
        ("drift", "repaired"),
    ]


def test_the_error_names_a_way_to_commit_the_fix(repo):
    create("a", repo=repo)
    repo.commit({".wtsafe.toml": "typo = 1\n"})
    with pytest.raises(UsageError) as raised:
        create("fix", repo=repo)
    repo.write({".wtsafe.toml": ""})
    run("sh", "-c", raised.value.hint.rpartition(":  ")[2])
    assert repo.status() == "" and create("fix", repo=repo).created
