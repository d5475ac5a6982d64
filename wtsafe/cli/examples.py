"""How the help groups the commands, and the examples that it shows. A test parses every example."""

# Each command is a module beside this one.
GROUPS = {
    "Everyday": ("create", "list", "path", "exec", "shell", "env", "diff", "sync", "land", "stop", "remove"),
    "Recovery": ("restore", "doctor", "gc", "override"),
    "Set-up": ("init", "agents", "watchdog", "guard", "warm", "adopt", "hook"),
    "Audit": ("deps", "leaks", "log"),
}

# A list of commands shows the first of each.
EXAMPLES = {
    "create": (
        'WT=$(wtsafe create feat/login) && cd "$WT"',
        "wtsafe create feat/logout feat/login",
        "wtsafe create quick-fix --carry",
        "wtsafe create --pr 42",
    ),
    "list": ("wtsafe list --overlaps", "wtsafe list --watch"),
    "path": ('WT=$(wtsafe path feat/login) && cd "$WT"',),
    "exec": ("wtsafe exec feat/login -- make test", "wtsafe exec --create feat/search -- claude"),
    "shell": ("wtsafe shell feat/login",),
    "env": ('eval "$(wtsafe env feat/login)"',),
    "diff": ("wtsafe diff feat/login --stat",),
    "sync": ("wtsafe sync feat/login", "wtsafe sync --resolve", "wtsafe sync --all"),
    "land": (
        "wtsafe land feat/login --check 'make test' --remove",
        "wtsafe land feat/login feat/search --batch --push",
    ),
    "stop": ("wtsafe stop feat/login",),
    "remove": ("wtsafe remove feat/login", "wtsafe remove feat/login --stop --force"),
    "restore": ('WT=$(wtsafe restore feat/login) && cd "$WT"', "wtsafe restore"),
    "doctor": ("wtsafe doctor --fix",),
    "gc": ("wtsafe gc --landed", "wtsafe gc --idle 7d --dry-run"),
    "override": ("wtsafe override --reason 'fix the release' -- git commit -a",),
    "init": ("wtsafe init", "wtsafe init --accept"),
    "agents install": ("wtsafe agents install claude", "wtsafe agents install codex --dry-run"),
    "agents uninstall": ("wtsafe agents uninstall claude",),
    "agents status": ("wtsafe agents status",),
    "agents instructions": ("wtsafe agents instructions >> AGENTS.md",),
    "watchdog install": ("wtsafe watchdog install",),
    "watchdog run": ("wtsafe watchdog run", "wtsafe watchdog run --every 5m"),
    "watchdog status": ("wtsafe watchdog status",),
    "watchdog pause": ("wtsafe watchdog pause 30m",),
    "watchdog uninstall": ("wtsafe watchdog uninstall",),
    "guard status": ("wtsafe guard status",),
    "guard install": ("wtsafe guard install",),
    "guard uninstall": ("wtsafe guard uninstall",),
    "warm": ("wtsafe warm 8",),
    "adopt": ("wtsafe adopt ../shop-hotfix",),
    "hook": ("wtsafe hook claude < event.json",),
    "deps check": ("wtsafe deps check --allow-state",),
    "deps sync": ("wtsafe deps sync feat/login",),
    "deps scrub": ("wtsafe deps scrub --dry-run",),
    "leaks": ("wtsafe leaks -- make test",),
    "log": ("wtsafe log --since 2h", "wtsafe log --event override"),
}


def of(command: str) -> tuple[str, ...]:
    """For a command that has commands of its own, those of the first one here."""
    return next(lines for name, lines in EXAMPLES.items() if f"{name} ".startswith(f"{command} "))
