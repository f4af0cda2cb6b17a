"""Pictures of models and of their training. They need matplotlib, and trees need Graphviz."""

from ._charts import plot_importance, plot_metric, plot_split_value_histogram
from ._trees import create_tree_digraph, plot_tree

__all__ = [
    "create_tree_digraph",
    "plot_importance",
    "plot_metric",
    "plot_split_value_histogram",
    "plot_tree",
]
