"""The signs of trouble that a channel's own readings can show, each as a score against its own limit."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.legacy.monitor.extent import Extent, stored
from streamrnn.legacy.monitor.habit import Habit
from streamrnn.legacy.monitor.novelty import Novelty
from streamrnn.legacy.monitor.peaks import is_ready, quantile
from streamrnn.legacy.monitor.surprise import Surprise
from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, Blocks, item, kernel, setting, state


class Signs(Block):
    extent: Extent = setting()
    surprise: Surprise = setting()
    novelty: Novelty = setting()
    habits: Blocks[Habit] = setting()  # of single ticks and, if they are short, also of long cells
    n_habits: int = setting()
    has_inputs: bool = setting()
    # A change is never abnormal below this many steps of the resolution, or this share of a typical jump.
    coarse_steps: float = setting()
    noise_floor: float = setting()
    noise_share: float = setting()  # of a typical large error. A smaller gap between readings means nothing
    lasting_score: float = state()  # of the signs that take time, before the latest reading
    unexplained: float = state()  # from 0 to 1: how much the learner has been surprised lately
    usual: float = state(initial=math.nan)
    is_beyond_reach: bool = state()
    has_new_units: bool = state()
    novelty_score: float = state()
    habit_score: float = state()

    @kernel
    def observe(self, reading: float, step: float, leeway: float, inputs: Vector64, learns: bool) -> float:
        """Returns the highest score. `step` is from the last reading, and `leeway` the gap since then."""
        extent, surprise, habit = self.extent, self.surprise, item(self.habits, 0)
        self.usual = extent.origin + extent.unit * habit.usual_near(stored(extent, reading))
        least = coarseness(self)
        if is_ready(extent.steps):
            least = max(least, self.noise_floor * quantile(extent.steps, 0.5))
        self.lasting_score = max(surprise.spread_score, habit.lasting_score)
        most_change = extent.width(surprise.is_steady) if self.has_inputs else extent.steps.limit
        in_cycle = self.usual if habit.is_regular else math.nan
        surprise.observe(reading, in_cycle, inputs, least, most_change, leeway)
        near = extent.within_reach(reading, surprise.is_steady)
        if learns:
            extent.learn(reading, step / leeway)
        value, width = stored(extent, near), extent.width(surprise.is_steady) / extent.unit
        self.is_beyond_reach = near != reading
        coarse, noise = coarseness(self) / extent.unit, self.noise_share * quantile(surprise.errors, 0.5)
        self.novelty_score = self.novelty.observe(value, width, coarse, noise / extent.unit, learns)
        for index in range(self.n_habits):
            item(self.habits, index).observe(value, width, coarse, learns)
        slow = item(self.habits, self.n_habits - 1)
        # A cycle long enough for both habits is left to the one that also knows the week.
        is_left = self.n_habits > 1 and slow.is_regular and habit.lags[0] > slow.shortest_lag * slow.stride
        is_told = slow.last_abnormal > 0 and slow.length <= slow.last_abnormal + 1
        self.habit_score = 0.0 if is_left or is_told else habit.score
        if self.has_inputs:  # what they foretold is no news
            self.unexplained = max(
                (1 - surprise.mean_rate) * self.unexplained, min(surprise.jumpiness(), 1.0) ** 2
            )
            self.novelty_score *= self.unexplained
            self.habit_score *= 1.0 if habit.is_regular else self.unexplained
        return max(surprise.spike_score, surprise.spread_score, self.novelty_score, self.habit_score)

    @kernel
    def skip(self, ticks: int, learns: bool) -> None:
        """Ticks that teach nothing."""
        for index in range(self.n_habits):
            item(self.habits, index).skip(ticks, learns)

    @kernel
    def is_regular(self) -> bool:
        return bool(item(self.habits, 0).is_regular or item(self.habits, self.n_habits - 1).is_regular)

    @kernel
    def close_stretch(self) -> None:
        self.surprise.close_stretch()
        self.novelty.readings.close_stretch()
        self.novelty.courses.close_stretch()
        for index in range(self.n_habits):
            item(self.habits, index).close_stretch()
        if self.extent.close_stretch():
            self.has_new_units = True
            self.novelty.forget()
            self.start_afresh()
            for index in range(self.n_habits):
                item(self.habits, index).forget()

    @kernel
    def start_afresh(self) -> None:
        """The next reading does not follow on from the last."""
        self.surprise.restart()
        self.novelty.age = 0

    @kernel
    def lose_place(self) -> None:
        """As `start_afresh`, and the place in each cycle is lost too."""
        self.start_afresh()
        for index in range(self.n_habits):
            item(self.habits, index).lose_place()


@inline
def coarseness(signs: Signs) -> float:
    return signs.coarse_steps * signs.extent.resolution
