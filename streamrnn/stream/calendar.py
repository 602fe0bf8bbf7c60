"""Which days are holidays."""

from dataclasses import dataclass

from streamrnn.runtime.block import Block, Blocks, item, kernel, setting
from streamrnn.runtime.settings import Settings, whole_number
from streamrnn.stream.clock import DAY

DAYS_IN_SPAN = 60
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 and 9999


class Span(Block):
    bits: int = setting()  # one for each day


class Calendar(Block):
    """It has settings alone, so a fleet's models share one copy, and other holidays change no state."""

    first_day: int = setting()
    n_days: int = setting()
    spans: Blocks[Span] = setting()

    @kernel
    def is_holiday(self, local_time: float) -> bool:
        day = local_time / DAY - self.first_day
        if not 0 <= day < self.n_days:
            return False
        bits: int = item(self.spans, int(day) // DAYS_IN_SPAN).bits
        return (bits >> int(day) % DAYS_IN_SPAN) & 1 == 1


@dataclass(frozen=True)
class Holidays(Settings):
    """Days since 1970, and for display the region that they came from, if any."""

    days: tuple[int, ...] = ()
    region: str = ""

    def __post_init__(self) -> None:
        days = {whole_number("a holiday", day, _FIRST_DAY, _LAST_DAY) for day in self.days}
        self._keep("days", tuple(sorted(days)))

    def __bool__(self) -> bool:
        return bool(self.days)

    def __repr__(self) -> str:
        return repr(self.region) if self.region else f"<{len(self.days)} dates>"

    def build(self) -> Calendar:
        first, last = (self.days[0], self.days[-1]) if self.days else (0, -1)
        words = [0] * ((last - first) // DAYS_IN_SPAN + 1)
        for day in self.days:
            words[(day - first) // DAYS_IN_SPAN] |= 1 << (day - first) % DAYS_IN_SPAN
        spans = {bits: Span(bits=bits) for bits in set(words)}
        return Calendar(first_day=first, n_days=last - first + 1, spans=tuple(map(spans.get, words)))
