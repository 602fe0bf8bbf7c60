"""Former names of modules, which released programs import or stored pickles name.

A pickled River estimator names the module of each class among its arguments, such as `learner=`.
"""

import sys

_PACKAGES = {
    "rnn": ("algorithms", "cells", "losses", "optimizers"),
    "models": ("auto", "fleet", "forecaster", "learner", "monitor"),
}


def keep_former_names() -> None:
    """Call it once the exported classes have been imported."""
    for name, module in list(sys.modules.items()):
        match name.split("."):
            case ["streamrnn", group, package, *rest] if package in _PACKAGES.get(group, ()):
                sys.modules[".".join(["streamrnn", package, *rest])] = module
