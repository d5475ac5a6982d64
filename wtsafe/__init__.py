"""A safe git worktree manager for parallel coding agents. Every name of `wtsafe.api` is here too."""

__version__ = "0.2.0"

# Not typing's: the agent hook pays for every import.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from wtsafe.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        import importlib.machinery

        # `from wtsafe import config` asks here first, and the agent hook must not pay for the table.
        internal = name.startswith("_") and name != "__all__"
        if not internal and not importlib.machinery.PathFinder.find_spec(name, globals()["__path__"]):
            api = importlib.import_module("wtsafe.api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'wtsafe' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
