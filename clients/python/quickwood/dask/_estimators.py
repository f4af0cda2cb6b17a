"""The three estimators: the local ones, with ``fit`` and ``predict`` sent to the workers."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from .._core import _params
from .._core._cluster import NETWORK
from ..sklearn import LGBMClassifier, LGBMModel, LGBMRanker, LGBMRegressor
from ..sklearn._bases import NotFittedError
from ..sklearn._model import Fitting, draw_seed
from ..sklearn._scoring import own_score, usual_score
from . import _collections, _prediction, _training

Self = TypeVar("Self", bound="_OnDask")
Method = TypeVar("Method", bound=Callable[..., Any])


def _on_workers(local: Method) -> Method:
    """Return a method that hands a Dask collection's parts to `local`, and other data directly."""

    @functools.wraps(local)
    def method(self: _OnDask, *arguments: Any, **keywords: Any) -> Any:
        options = inspect.signature(local).bind(self, *arguments, **keywords).arguments
        if not _collections.is_collection(options["X"]):
            return local(self, *arguments, **keywords)
        _, features, extra = options.pop("self"), options.pop("X"), options.pop("kwargs", {})
        return _prediction.predict(self.to_local(), local.__name__, features, options | extra)

    return method  # type: ignore[return-value]


def _learnt(estimator: LGBMModel) -> dict[str, Any]:
    """Return the attributes that are not parameters."""
    skipped = {*estimator.get_params(deep=False), "_other_params"}
    return {name: value for name, value in vars(estimator).items() if name not in skipped}


class _OnDask(LGBMModel):
    _local_type: ClassVar[type[LGBMModel]]

    def __init__(self, *, client: Any = None, **kwargs: Any) -> None:
        _collections.need("distributed")
        self.client = client
        super().__init__(**kwargs)

    @property
    def client_(self) -> Any:
        """The Dask client in use: `client`, or else the default one."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("Cannot access property client_ before calling fit().")
        return self._client()

    def _client(self) -> Any:
        return self.client or _collections.need("distributed").default_client()

    def _local_params(self) -> dict[str, Any]:
        params = self.get_params(deep=False)
        del params["client"]
        return _params.without(params, *NETWORK)

    def to_local(self) -> Any:
        """Return the plain estimator with the same parameters and model. It needs no Dask."""
        local = self._local_type(**self._local_params())
        vars(local).update(_learnt(self))
        return local

    def _fit(self: Self, fitting: Fitting) -> Self:
        local = self._local_type(**self._local_params())
        local.set_params(random_state=draw_seed(self.random_state))
        if isinstance(fitting.init_model, _OnDask):
            fitting.init_model = fitting.init_model.to_local()
        fitted = _training.train(self._client(), local, fitting, self.get_params(deep=False))
        vars(self).update(_learnt(fitted))
        return self

    def _collected(self, *vectors: Any) -> list[Any]:
        if any(map(_collections.is_collection, vectors)):
            return _prediction.collected(self._client(), list(vectors))
        return list(vectors)

    def _score(self, metric: str, X: Any, y: Any, sample_weight: Any) -> float:
        # scikit-learn cannot take collections whose lengths are unknown, as those of frames are.
        return usual_score(metric, *self._collected(y, self.predict(X), sample_weight))

    def __getstate__(self) -> dict[str, Any]:
        """Leave the client behind, since a connection cannot be saved."""
        state = {**super().__getstate__(), "client": None}
        state["_other_params"] = {k: v for k, v in self._other_params.items() if k != "client"}
        return state

    def __sklearn_clone__(self: Self) -> Self:
        """Share the client, which scikit-learn would try to copy."""
        params = self.get_params(deep=False)
        client = params.pop("client")
        clone = _collections.need("sklearn.base").clone
        return type(self)(client=client, **{k: clone(v, safe=False) for k, v in params.items()})


def _show_parameters() -> None:
    """Give the constructor its full signature, from which scikit-learn learns the defaults."""
    *named, others = inspect.signature(LGBMModel.__init__).parameters.values()
    client = inspect.signature(_OnDask.__init__).parameters["client"]
    vars(_OnDask.__init__)["__signature__"] = inspect.Signature([*named, client, others])
    _OnDask.__init__.__doc__ = (inspect.getdoc(LGBMModel.__init__) or "").replace(
        "**kwargs:", "client: The Dask client to use, or None for the default one.\n    **kwargs:"
    )


_show_parameters()


class DaskLGBMClassifier(_OnDask, LGBMClassifier):
    """``LGBMClassifier`` for Dask arrays and frames.

    ``fit`` trains on the workers that hold the features, and predictions are lazy Dask arrays. The
    parameters are ``LGBMModel``'s and `client`: the Dask client to use, or None for the default
    one.
    """

    _local_type = LGBMClassifier
    predict = _on_workers(LGBMClassifier.predict)
    predict_proba = _on_workers(LGBMClassifier.predict_proba)
    decision_function = _on_workers(LGBMClassifier.decision_function)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Judge the predictions for some rows. They and the labels come to this process.

        Args:
            X: The rows.
            y: Their true targets.
            sample_weight: A weight for each row.

        Returns:
            The accuracy.
        """
        return self._score("accuracy_score", X, y, sample_weight)


class DaskLGBMRegressor(_OnDask, LGBMRegressor):
    """``LGBMRegressor`` for Dask arrays and frames.

    ``fit`` trains on the workers that hold the features, and predictions are lazy Dask arrays. The
    parameters are ``LGBMModel``'s and `client`: the Dask client to use, or None for the default
    one.
    """

    _local_type = LGBMRegressor
    predict = _on_workers(LGBMRegressor.predict)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Judge the predictions for some rows. They and the targets come to this process.

        Args:
            X: The rows.
            y: Their true targets.
            sample_weight: A weight for each row.

        Returns:
            R², which for ``normal`` is that of the mean. For a survival objective it is the
            concordance index, and for a list of levels their mean loss, negated.
        """
        if params := self._own_score_params():
            raw_scores = self.predict(X, raw_score=True)
            return own_score(params, *self._collected(y, raw_scores, sample_weight))
        return self._score("r2_score", X, y, sample_weight)


class DaskLGBMRanker(_OnDask, LGBMRanker):
    """``LGBMRanker`` for Dask arrays and frames.

    ``fit`` trains on the workers that hold the features, and predictions are lazy Dask arrays. The
    parameters are ``LGBMModel``'s and `client`: the Dask client to use, or None for the default
    one.

    Each partition holds whole queries, and `group` has a partition of query sizes for each.
    """

    _local_type = LGBMRanker
    predict = _on_workers(LGBMRanker.predict)
