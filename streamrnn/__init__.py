"""Recurrent networks that learn while they run."""

from streamrnn.algorithms.bptt import BPTT, EpochwiseBPTT
from streamrnn.algorithms.hybrid import FPBPTT
from streamrnn.algorithms.rflo import RFLO
from streamrnn.algorithms.rtrl import RTRL
from streamrnn.algorithms.snap import SnAp1
from streamrnn.algorithms.uoro import UORO
from streamrnn.auto import AutoLearner
from streamrnn.cells.ctrnn import CTRNN
from streamrnn.cells.elman import Elman
from streamrnn.cells.gru import GRU
from streamrnn.cells.lru import LRU
from streamrnn.cells.lstm import LSTM
from streamrnn.cells.stack import Stack
from streamrnn.cells.williams_zipser import WilliamsZipser
from streamrnn.checkpoint import load
from streamrnn.fleet import Fleet
from streamrnn.forecaster import Forecaster
from streamrnn.learner import OnlineLearner
from streamrnn.losses.huber import Huber
from streamrnn.losses.quantile import Quantile
from streamrnn.monitor import Event, Monitor
from streamrnn.optimizers.adam import Adam
from streamrnn.optimizers.kalman import Kalman
from streamrnn.optimizers.sgd import SGD
from streamrnn.tables import run_frame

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
    "Kalman",
    "Monitor",
    "OnlineLearner",
    "Quantile",
    "SnAp1",
    "Stack",
    "WilliamsZipser",
    "load",
    "run_frame",
]
