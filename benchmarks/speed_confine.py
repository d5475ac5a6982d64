"""What confinement adds to starting a command."""

from benchmarks.timing import interleave, report, shell, web_app

SIBLINGS = 8


def case_confine(folder, rounds):
    repo = web_app(folder)
    for name in ("mine", *(f"other{number}" for number in range(SIBLINGS))):
        repo.wtsafe("exec", "--create", "--deps", "none", name, "--", "true")
    write = ("exec", "--confine", "mine", "--", "touch", repo / "oops")
    assert "Read-only file system" in repo.wtsafe(*write, check=False).stderr
    contenders = {
        "confined": shell("wtsafe exec --confine mine -- true", repo),
        "plain": shell("wtsafe exec mine -- true", repo),
    }
    medians = interleave(rounds * 5, contenders)
    report("exec --confine -- true", medians["confined"], "exec -- true", medians["plain"], 2)
