"""A measure of elapsed time that setting the clock doesn't change. It holds within one boot."""

from wtsafe.model import Record
from wtsafe.system.host import native


class Uptime(Record, frozen=True):
    boot: str  # empty if the system doesn't say
    seconds: float  # since that boot, sleep included

    def since(self, earlier: "Uptime") -> float | None:
        """The seconds between two readings, or None if they can't be compared."""
        if not self.boot or self.boot != earlier.boot:
            return None
        return max(0, self.seconds - earlier.seconds)


def now() -> Uptime:
    return Uptime(native.boot_id(), native.seconds_since_boot())
