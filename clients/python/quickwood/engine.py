"""Training and cross-validation."""

from ._cv import CVBooster, cv
from ._many import cv_many, train_many
from ._train import train

__all__ = ["CVBooster", "cv", "cv_many", "train", "train_many"]

CVBooster.__module__ = __name__  # as in `basic`
