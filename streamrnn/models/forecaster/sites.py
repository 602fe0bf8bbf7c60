"""Tells whether the readings after a reset are of the same site as before, as a template's may not be."""

from streamrnn.models.forecaster.pretrained.features import Features
from streamrnn.models.forecaster.tuning import Adaptation
from streamrnn.runtime.block import Block, kernel, setting, state


class SiteCheck(Block):
    """While their scale or level is unlike the old, the earlier history is hidden, as if the model were new.

    A quiet night is unlike it too, so nothing is dropped until `patience` readings have confirmed that.
    """

    rules: Adaptation = setting()
    features: Features = setting()
    is_unlike: bool = state()
    scale: float = state()  # before the reset. Zero once the matter is settled
    low: float = state()
    high: float = state()

    @kernel
    def begin(self, learns: bool) -> None:
        """Comes just before a reset. A frozen model keeps its scale, and so its site."""
        summary = self.features.summary
        if learns and not self.is_unlike:
            self.scale, self.low, self.high = summary.scale, summary.low, summary.high
        self.set_unlike(learns and self.scale > 0)

    @kernel
    def review(self) -> None:
        if self.scale > 0 and self.features.summary.count:
            summary, margin = self.features.summary, self.high - self.low
            largest = self.rules.site_ratio
            is_alike = self.scale / largest < summary.scale < self.scale * largest
            self.set_unlike(not (is_alike and self.low - margin < summary.means[3] < self.high + margin))

    @kernel
    def set_unlike(self, is_unlike: bool) -> None:
        self.is_unlike = self.features.history.hides_older = is_unlike

    @kernel
    def has_changed(self) -> bool:
        """True once, when the site is found to be another."""
        if not self.scale or self.features.summary.learned < self.rules.patience:
            return False
        has_changed = self.is_unlike
        if has_changed:
            self.features.history.drop_older()
        self.accept()
        return has_changed

    @kernel
    def accept(self) -> None:
        self.scale = 0.0
        self.set_unlike(False)
