"""What each command learns and by which model: the part of a run that a checkpoint is tied to."""

from streamrnn.cli.jobs.backtest import Backtest
from streamrnn.cli.jobs.forecast import Forecast
from streamrnn.cli.jobs.job import Answers, Job, Settings
from streamrnn.cli.jobs.learn import Classify, Learn
from streamrnn.cli.jobs.watch import Watch

__all__ = ["Answers", "Backtest", "Classify", "Forecast", "Job", "Learn", "Settings", "Watch", "job_class"]


def job_class(command: str, settings: Settings) -> type[Job]:
    if command == "learn":
        return Classify if "--classes" in settings else Learn
    return {"forecast": Forecast, "backtest": Backtest}.get(command, Watch)
