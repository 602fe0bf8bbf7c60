"""Recurrent networks that learn while they run."""

from streamrnn.checkpoint import load
from streamrnn.models.auto import AutoLearner
from streamrnn.models.fleet import Fleet
from streamrnn.models.forecaster import Forecaster
from streamrnn.models.learner import OnlineLearner
from streamrnn.models.monitor import Event, Incident, Monitor
from streamrnn.moved import keep_former_names as _keep_former_names
from streamrnn.rnn.algorithms.bptt import BPTT, EpochwiseBPTT
from streamrnn.rnn.algorithms.hybrid import FPBPTT
from streamrnn.rnn.algorithms.rflo import RFLO
from streamrnn.rnn.algorithms.rtrl import RTRL
from streamrnn.rnn.algorithms.snap import SnAp1
from streamrnn.rnn.algorithms.uoro import UORO
from streamrnn.rnn.cells.ctrnn import CTRNN
from streamrnn.rnn.cells.elman import Elman
from streamrnn.rnn.cells.gru import GRU
from streamrnn.rnn.cells.lru import LRU
from streamrnn.rnn.cells.lstm import LSTM
from streamrnn.rnn.cells.stack import Stack
from streamrnn.rnn.cells.williams_zipser import WilliamsZipser
from streamrnn.rnn.losses.huber import Huber
from streamrnn.rnn.losses.quantile import Quantile
from streamrnn.rnn.optimizers.adam import Adam
from streamrnn.rnn.optimizers.kalman import Kalman
from streamrnn.rnn.optimizers.sgd import SGD
from streamrnn.tables import backtest, run_frame

_keep_former_names()

__version__ = "0.1.0"

__all__ = [
    "BPTT",
    "CTRNN",
    "FPBPTT",
    "GRU",
    "LRU",
    "LSTM",
    "RFLO",
    "RTRL",
    "SGD",
    "UORO",
    "Adam",
    "AutoLearner",
    "Elman",
    "EpochwiseBPTT",
    "Event",
    "Fleet",
    "Forecaster",
    "Huber",
    "Incident",
    "Kalman",
    "Monitor",
    "OnlineLearner",
    "Quantile",
    "SnAp1",
    "Stack",
    "WilliamsZipser",
    "backtest",
    "load",
    "run_frame",
]
