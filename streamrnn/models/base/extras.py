"""Optional dependencies, imported only by the feature that needs them."""

import importlib
from types import ModuleType


def require(module: str, package: str | None = None) -> ModuleType:
    """Import `module`, or raise ImportError with the command that installs it.

    `package` is the name to install, where it is not the first part of the module's name.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        top_level = module.partition(".")[0]
        if (error.name or "").partition(".")[0] != top_level:
            raise  # The package is there but one of its own dependencies is not; that error says more.
        package = package or top_level
        raise ImportError(f"{package} is not installed. Install it with: pip install {package}") from error
