"""``tune``: a search for the parameters that suit a table."""

from ._search import tune

__all__ = ["tune"]
