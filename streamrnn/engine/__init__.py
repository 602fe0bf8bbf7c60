"""Keeps the imports of cells that were written against the first release working. Nothing else is here."""

import sys

from streamrnn.rnn.network import algorithm, cell, optimizer
from streamrnn.runtime import block

for _module in (algorithm, block, cell, optimizer):
    sys.modules[f"{__name__}.{_module.__name__.rpartition('.')[2]}"] = _module
