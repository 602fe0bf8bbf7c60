"""Tells whether the readings after a reset are of the same site as before, as a template's may not be."""

from streamrnn.models.forecaster.pretrained.features import Features
from streamrnn.runtime.block import Block, kernel, setting, state


class SiteCheck(Block):
    """While their scale or level is foreign, the earlier history is hidden, and the model does as if new.

    A quiet night looks foreign too, so nothing is dropped until `patience` readings have borne that out.
    """

    features: Features = setting()
    largest_ratio: float = setting()  # between the scales of one site
    patience: int = setting()
    is_foreign: bool = state()
    scale: float = state()  # before the reset. Zero once the matter is settled
    low: float = state()
    high: float = state()

    @kernel
    def doubt(self, learns: bool) -> None:
        """Comes just before a reset. A frozen model keeps its scale, and so its site."""
        summary = self.features.summary
        if learns and not self.is_foreign:
            self.scale, self.low, self.high = summary.scale, summary.low, summary.high
        self.set_foreign(learns and self.scale > 0)

    @kernel
    def review(self) -> None:
        if self.scale > 0 and self.features.summary.count:
            summary, margin = self.features.summary, self.high - self.low
            is_alike = self.scale / self.largest_ratio < summary.scale < self.scale * self.largest_ratio
            self.set_foreign(not (is_alike and self.low - margin < summary.means[3] < self.high + margin))

    @kernel
    def set_foreign(self, is_foreign: bool) -> None:
        self.is_foreign = self.features.history.hides_older = is_foreign

    @kernel
    def has_changed(self) -> bool:
        """True once, when the site is found to be another."""
        if not self.scale or self.features.summary.learned < self.patience:
            return False
        has_changed = self.is_foreign
        if has_changed:
            self.features.history.drop_older()
        self.accept()
        return has_changed

    @kernel
    def accept(self) -> None:
        self.scale = 0.0
        self.set_foreign(False)
