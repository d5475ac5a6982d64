"""A confined agent's day: what it does with its own trees, through the broker."""

import json
import shlex
import subprocess

import pytest

import wtsafe
from tests.support import payloads, processes
from tests.support.confinement import READ_ONLY, confined, each_fails, hook, started, tree_of
from tests.support.repos import Repo
from wtsafe.project import Project
from wtsafe.system import locks

pytestmark = pytest.mark.linux


def test_a_tree_can_be_created_worked_in_and_landed(repo):
    script = 'cd "$(wtsafe create sub)"; touch a; git add a; git commit -m a; wtsafe land --remove'
    confined(tree_of(repo), script)
    assert (repo / "a").exists()
    assert Project.open(repo).find("sub") is None


@pytest.mark.full
def test_trees_that_are_created_at_once_or_again_are_all_writable(repo):
    work = 'work() { cd "$(wtsafe create $1)" && echo $2 > file && git add file && git commit -qm $2; }'
    at_once = "for name in a b c; do (work $name first) & done; wait"
    again = "wtsafe remove $(wtsafe create d); (work d again); wtsafe land --remove d; work d/e below"
    confined(tree_of(repo), f"{work}\n{at_once}\n{again}")
    subjects = [repo.git("log", "-1", "--format=%s", name) for name in ("a", "b", "c", "main", "d/e")]
    assert subjects == ["first", "first", "first", "again", "below"]


@pytest.mark.full
def test_a_tree_from_another_command_in_the_same_tree_is_opened_on_request(repo):
    mine = tree_of(repo)
    with started(mine, "sh", "-ec", 'echo started; read line; touch "$(wtsafe create sub)/a"') as first:
        confined(mine, "wtsafe create sub")
        first.communicate("\n")
    assert first.returncode == 0


@pytest.mark.full
def test_sync_keeps_uncommitted_work_and_the_private_stash(repo):
    mine = tree_of(repo)
    mine.commit({"a": "a\n"})
    repo.commit({"new": "new\n"})
    script = """
        echo stashed > README.md; git stash -q
        echo staged > a; git add a; echo unstaged >> a; echo untracked > b
        wtsafe sync >&2
        cat new; git status --short; git commit -qam after; git stash pop -q; cat README.md
    """
    assert confined(mine, script).stdout == "new\nMM a\n?? b\nstashed\n"
    assert repo.git("log", "--format=%s", "main..mine") == "after\nchange"


@pytest.mark.full
def test_a_conflict_in_sync_can_be_resolved_and_landed(repo):
    mine = tree_of(repo)
    mine.commit({"README.md": "mine\n"})
    repo.commit({"README.md": "theirs\n"})
    before = mine.head()
    done = confined(mine, "wtsafe sync --json", check=False)
    (result,) = json.loads(done.stdout)["results"]
    assert (done.returncode, result["outcome"], result["files"]) == (1, "conflict", ["README.md"])
    assert mine.head() == before
    script = f"""
        echo untracked > b
        {each_fails("wtsafe sync --resolve")}
        grep '<<<<' README.md; echo both > README.md; git add README.md
        git commit --no-edit; wtsafe sync; wtsafe land
    """
    confined(mine, script)
    assert (repo / "README.md").read_text() == "both\n"
    assert (mine.branch(), mine.status()) == ("mine", "?? b")


@pytest.mark.full
def test_stop_ends_the_trees_servers_but_not_the_caller_or_its_confinement(repo):
    mine = tree_of(repo)
    script = "sleep 300 & wtsafe stop --json | cat | cat; kill -0 $PPID 2>/dev/null || touch alive"
    # Through the API the parent has the tree's variables, and so looks like one of its processes.
    ran = wtsafe.run("mine", ["sh", "-ec", script], repo=repo, confine=True)
    stopped = json.loads(ran.output[ran.output.index("{") :])["stopped"]
    assert [each["name"] for each in stopped] == ["sleep"]
    assert (mine / "alive").exists()


@pytest.mark.full
def test_removing_the_own_tree_rescues_it_and_says_what_follows(repo):
    script = f"echo work > a; wtsafe remove --force mine; wtsafe create next --repo {repo}"
    done = confined(tree_of(repo), script, check=False)
    assert done.returncode == 3
    assert "git no longer works in this confinement" in done.stderr
    assert "to which you are confined, has been removed" in done.stderr
    assert Project.open(repo).entries() == []
    assert (wtsafe.restore("mine", repo=repo).path / "a").read_text() == "work\n"


@pytest.mark.full
def test_confined_callers_share_a_confined_check_and_others_get_their_own(repo, tmp_path):
    trees = {name: tree_of(repo, name) for name in ("a", "b", "free")}
    for name, tree in trees.items():
        tree.commit({name: name})
    check = f"echo $WTSAFE_BRANCHES $(test -w {repo} && echo free || echo confined) >> {tmp_path}/checks"
    land = ["wtsafe", "land", "--batch", "--check", check]
    state = Project.open(repo).state
    callers = []
    with locks.lock(state.land_lock):
        for name, tree in trees.items():
            prefix = [] if name == "free" else ["wtsafe", "exec", "--confine", "--"]
            callers.append(subprocess.Popen([*prefix, *land], cwd=tree))
        processes.wait_for(lambda: len(list(state.dir.glob("queue/*.json"))) == 3)
    assert [caller.wait() for caller in callers] == [0, 0, 0]
    checks = sorted(sorted(line.split()) for line in (tmp_path / "checks").read_text().splitlines())
    assert checks == [["a", "b", "confined"], ["free", "free"]]
    assert all((repo / name).exists() for name in trees)


@pytest.mark.full
def test_a_checkpoint_from_inside_survives_and_can_be_restored_there(repo):
    mine = tree_of(repo)
    reset = f"git -C {shlex.quote(str(mine))} reset --hard"
    # The agent's shell has wandered out of the repository.
    confined(mine, f"echo precious > README.md; cd /; {hook(payloads.shell('claude', reset, '/'))}; {reset}")
    assert mine.status() == ""
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")
    (rescue,) = wtsafe.rescues(repo=repo).rescues
    assert rescue.reason == "checkpoint"
    done = confined(mine, 'cd "$(wtsafe restore mine)"; git commit -qam back; pwd')
    assert Repo(done.stdout.strip()).git("show", "HEAD:README.md") == "precious"


@pytest.mark.full
def test_only_own_rescues_can_be_restored_or_dropped(repo):
    mine = tree_of(repo)
    tree_of(repo, "other").write({"a": "theirs"})
    (theirs,) = wtsafe.remove("other", repo=repo, force=True).results
    script = each_fails("wtsafe restore other", f"wtsafe restore --drop {theirs.rescue.id}")
    script += """
        echo work > "$(wtsafe create sub)/a"; wtsafe remove --force sub
        echo more >> "$(wtsafe restore sub)/a"
    """
    done = confined(mine, script)
    assert done.stderr.count("is not yours") == 2
    assert READ_ONLY not in done.stderr
    assert (mine.path.with_name("sub") / "a").read_text() == "work\nmore\n"
    assert [rescue.id for rescue in wtsafe.rescues(repo=repo).rescues] == [theirs.rescue.id]


@pytest.mark.full
def test_the_tree_of_a_failed_check_is_the_callers(repo):
    mine = tree_of(repo)
    mine.commit({"a": ""})
    script = 'wtsafe land --check false --keep-failed 2>"$TMPDIR/out" 1>&2 || true\n'
    script += 'touch "$(sed -n "s/.*its tree was kept: //p" "$TMPDIR/out")/probe"\n'
    script += 'eval "$(sed -n "s/.*seen enough: //p" "$TMPDIR/out")"'
    confined(mine, script)
    assert [entry.branch for entry in Project.open(repo).entries()] == ["mine"]


@pytest.mark.full
def test_a_branch_that_was_renamed_outside_is_still_the_trees_own(repo):
    mine = tree_of(repo)
    mine.git("branch", "-m", "better")
    confined(mine, "git commit --allow-empty -m inside")
    assert repo.git("log", "-1", "--format=%s", "better") == "inside"
