"""The entry point. An agent tool calls `hook` before every action, so that skips the CLI's imports."""

import gc
import os
import sys


def main() -> None:
    # Imports make many objects and no garbage. Searching them, early and again at exit, is wasted time.
    gc.set_threshold(200_000)
    args = sys.argv[1:]
    if args[:1] == ["--verbose"] and args[1:2] != ["hook"]:
        # So that the command is always the first word.
        args = [*args[1:2], "--verbose", *args[2:]]
    if args[:1] == ["help"]:
        args = [*args[1:], "--help"]
    if "WTSAFE_CONFINED" in os.environ:
        from wtsafe.runtime.sandbox.client import hand_over

        hand_over(args)
    if args[:1] == ["hook"] and {"-h", "--help"}.isdisjoint(args):
        from wtsafe.commands.hook.main import main as hook

        status = hook(args[1:])
        gc.freeze()
        sys.exit(status)
    try:
        import wtsafe.system.host  # noqa: F401
    except ImportError as unsupported:
        sys.exit(f"wtsafe: {unsupported}")
    from wtsafe.cli.main import main as cli

    status = cli(args)
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
