"""Training and cross-validation."""

from ._cv import CVBooster, cv
from ._train import train

__all__ = ["CVBooster", "cv", "train"]

CVBooster.__module__ = __name__  # as in `basic`
