"""What a panel is."""

from streamrnn.legacy.auto.rehearsal import Rehearsal
from streamrnn.linalg import Matrix64, Vector64
from streamrnn.runtime.block import Block, kernel, setting


class Panel(Block):
    """Members that each give a row of votes, and can give it twice: live, and as rehearsed.

    A rehearsed vote is the one that the member would give had it learned nothing since `begin_rehearsal`.
    """

    n_rows: int = setting()
    rehearsal: Rehearsal = setting()

    @kernel
    def vote(self, x: Vector64, slot: int, live: Matrix64, rehearsed: Matrix64) -> None:
        """`rehearsed` is wanted only if `rehearsal.amount` is not zero. NaN votes for the last target."""
        raise NotImplementedError

    @kernel
    def take_targets(self, targets: Vector64, tick: int) -> None:
        """Take the targets of a tick, as they came."""

    @kernel
    def take_example(self, slot: int, targets: Vector64, weight: float, gap: int) -> None:
        """Learn from the features' row at hand, `gap` ticks after the last. No target is missing or wild."""

    @kernel
    def work(self) -> None:
        """Do this tick's share of any long job of learning."""

    @kernel
    def begin_rehearsal(self) -> None:
        raise NotImplementedError

    @kernel
    def follow_scale(self) -> None:
        """The features are about to adopt a new one."""

    @kernel
    def forget_examples(self) -> None:
        pass

    @kernel
    def end_sequence(self) -> None:
        pass
