"""``Booster``: a model, and the run that trains it."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from . import _stored
from ._core import _cluster, _log, _params
from ._core._errors import LightGBMError
from ._core._native import ModelFormat, PredictKind
from ._dataset import Dataset
from ._dataset_locks import locked
from ._fitted import NO_LOCK, Fitted
from ._ingest import is_auto
from ._input import _batches
from ._model import ALL_ROUNDS, Model, rounds
from ._predict import Prediction
from ._results import EvalResult
from ._trainer import Metrics, Objective, Trainer

_PLACEMENT = ("device_type", "gpu_device_id", "verbosity")
_NOT_SAVED = (
    "_model",
    "_trainer",
    "_lock",
    "_placement",
    "_known_options",
    "train_set",
    "valid_sets",
)


def _check_dataset(data: Any, role: str) -> None:
    if not isinstance(data, Dataset):
        raise TypeError(f"{role} data should be Dataset instance, met {type(data).__name__}")


def share_bins(training: Dataset, data: Dataset, params: _params.Params) -> None:
    """Make `data` ready to be built with the bins of a run's training set."""
    if data._handle is None and data.reference is None:
        data._validate(training)
    if data is not training:
        data._follow_reference(_params.only(params, *_PLACEMENT, "num_threads"))


def explain_outdated(error: LightGBMError) -> LightGBMError:
    """Return the refusal of a validation set that has its reference's former bins, with why."""
    return LightGBMError(
        f"{error}. Its reference has been binned again, which it cannot follow without its raw "
        "data: make it with free_raw_data=False"
    )


def _with_inherited(params: _params.Params, recorded: _params.Params) -> _params.Params:
    """Return `params` with what a continued run has taken over of its base model's objective."""
    inherited = {
        name: value
        for name, value in recorded.items()
        if _params.group(name) == "objective"
        and name != "objective_seed"
        and _params.get(params, name) is None
        and (
            name == "objective"
            or _params.resolved({name: value}, name) != _params.resolved({}, name)
        )
    }
    return _params.merged(params, inherited)


class Booster(Fitted):
    """A model of boosted trees. ``train`` returns one; this class also trains round by round.

    Give one of `train_set`, `model_file` and `model_str`. Pickles and copies keep the trees, but
    cannot go on training. A pickle from a later format is refused.

    ``best_iteration`` and ``best_score`` are dropped when the trees that they describe are
    replaced, rolled back or added to. ``best_params`` and ``trials`` are kept by pickles and
    copies, but not in a model file.

    Args:
        params: Parameters for training. A loaded model has its own, and takes from these only
            ``device_type``, ``gpu_device_id`` and ``verbosity``.
        train_set: The data to train on.
        model_file: The path of a model file, from Quickwood or LightGBM.
        model_str: What such a file holds.

    Attributes:
        params: The parameters.
        best_iteration: The round, from 1, that early stopping chose. Below 1 if there is none.
        best_score: ``best_score[dataset][metric]`` at that round, or at the last.
        best_params: After ``tune``, the parameters that train this model. Otherwise empty.
        trials: After ``tune``, the score and the settings of each trial. Otherwise empty.
    """

    params: dict[str, Any]

    def __init__(
        self,
        params: Mapping[str, Any] | None = None,
        train_set: Dataset | None = None,
        model_file: str | os.PathLike[str] | None = None,
        model_str: str | None = None,
    ) -> None:
        params = {} if params is None else copy.deepcopy(dict(params))
        if train_set is not None:
            self._start(params, train_set, None)
            return
        if model_file is not None:
            self._hold(Model.load(model_file))
        elif model_str is not None:
            self._hold(Model.from_text(model_str))
        else:
            raise TypeError(
                "Need at least one training dataset or model file or model string to create "
                "Booster instance"
            )
        if _params.without(params, *_PLACEMENT):
            _log.warning("Ignoring params argument, using the parameters saved with the model.")
        self.params = self._model.params()
        self._place(params)

    def _hold(self, model: Model) -> None:
        Fitted.__init__(self, model)
        self.params = {}
        self._last_device: str | None = None
        self.train_set: Dataset | None = None
        self.valid_sets: list[Dataset] = []
        self.name_valid_sets: list[str] = []
        self._train_data_name = "training"
        self._trainer: Trainer | None = None

    def _start(self, params: _params.Params, train_set: Dataset, base: Model | None) -> None:
        _check_dataset(train_set, "Training")
        with locked(train_set):
            train_set._build_for(params, base)
            params = train_set._training_params(params)
            trainer = Trainer(train_set, params, base)
        if base is not None:
            params = _with_inherited(params, trainer.model.params())
        self._hold(trainer.model)
        self._place(params)
        self.params, self.train_set = params, train_set
        self._trainer, self._lock = trainer, trainer.lock

    @classmethod
    def _of(cls, model: Model) -> Booster:
        """Return a Booster that has these trees, and does not train."""
        booster = cls.__new__(cls)
        booster._hold(model)
        booster.params = model.params()
        return booster

    @classmethod
    def _finished(cls, model: Model, params: _params.Params, device: str) -> Booster:
        """Return the Booster of a run that the library has made by itself."""
        booster = cls.__new__(cls)
        booster._hold(model)
        booster._place(params)
        booster.params, booster._last_device = params, device
        return booster

    @classmethod
    def _continuing(cls, params: _params.Params, train_set: Dataset, base: Model | None) -> Booster:
        """Return a Booster that trains on after the trees of `base`, if there is one."""
        booster = cls.__new__(cls)
        booster._start(params, train_set, base)
        return booster

    @property
    def device(self) -> str | None:
        """Where training runs, or last ran, such as ``"cpu, 8 threads"``. None if it never did."""
        with self._lock:
            return self._last_device if self._trainer is None else self._trainer.device()

    @property
    def train_set_version(self) -> int:
        """The ``version`` of the training Dataset, which counts its changes. 0 if there is none."""
        return 0 if self.train_set is None else self.train_set.version

    @property
    def is_mock(self) -> bool:
        """Whether onnxmltools must do without ``_handle``, which only the drop-in can serve."""
        return getattr(sys.modules.get("lightgbm"), "Booster", None) is not Booster

    @property
    def _handle(self) -> Booster:
        """What other packages pass to ``basic._LIB``."""
        return self

    @property
    def __num_class(self) -> int:
        """LightGBM's private attribute, which dtreeviz reads."""
        return self.num_model_per_iteration()

    def _training(self) -> Trainer:
        if self._trainer is None:
            raise LightGBMError(
                "This Booster is not training. Pass keep_training_booster=True to train(), or "
                "continue with train(..., init_model=booster)"
            )
        return self._trainer

    def _cut(self, n_rounds: int) -> None:
        """Drop the later rounds of a Booster that has stopped training."""
        if 0 < n_rounds < self.current_iteration():
            self._model = self._model.copy(rounds(0, n_rounds))

    def _choose_best(self, n_rounds: int, n_inherited: int) -> None:
        """Make this the best round. DART has rescaled it since, so there later ones are undone."""
        if self._trainer is not None and _params.resolved(self.params, "boosting") == "dart":
            for _ in range(self.current_iteration() - max(n_rounds or sys.maxsize, n_inherited)):
                self._trainer.rollback()
        self.best_iteration = n_rounds

    def update(self, train_set: Dataset | None = None, fobj: Objective | None = None) -> bool:
        """Train one round.

        Args:
            train_set: Other data to train on from now on, with the same bins.
            fobj: A custom objective, ``fobj(scores, train_set) -> (gradient, hessian)``. Scores
                are raw, and have a column for each class if there are several.

        Returns:
            True if no tree could split, so that more rounds would add nothing.
        """
        trainer = self._training()
        if train_set is not None:
            _check_dataset(train_set, "Training")
            with locked(trainer.sets[0], train_set):
                share_bins(trainer.sets[0], train_set, self.params)
                trainer.use_dataset(train_set)
        trainer.use_dataset(trainer.sets[0])
        self.train_set = trainer.sets[0]
        no_split = trainer.update() if fobj is None else trainer.update_with(fobj)
        if fobj is not None:
            self.params = _params.merged(self.params, {"objective": "none"})
        if self.best_iteration > 0 and not no_split:
            self._forget_best()  # or predictions would leave the new round out
        return no_split

    def rollback_one_iter(self) -> Booster:
        """Remove the last round.

        Returns:
            This Booster.
        """
        if self._trainer is not None:
            self._trainer.rollback()
        elif self.current_iteration() > 1:
            self._cut(self.current_iteration() - 1)
        if self.best_iteration > self.current_iteration():
            self._forget_best()
        return self

    def reset_parameter(self, params: Mapping[str, Any]) -> Booster:
        """Change parameters for the rounds to come.

        Args:
            params: The parameters to change, such as ``learning_rate``. The others stay.

        Returns:
            This Booster.
        """
        if params and self._trainer is not None:
            self._trainer.set_params(dict(params))
        self.params = _params.merged(self.params, params)
        self._place(_params.merged(self._placement, params))
        return self

    def add_valid(self, data: Dataset, name: str) -> Booster:
        """Add a validation set under a name.

        Args:
            data: The Dataset. It gets the training set's bins if it has none yet.
            name: Its name in results.

        Returns:
            This Booster.
        """
        _check_dataset(data, "Validation")
        trainer = self._training()
        with locked(trainer.sets[0], data):
            share_bins(trainer.sets[0], data, self.params)
            try:
                trainer.add_validation(data)
            except LightGBMError as error:
                if not data._is_outdated():
                    raise
                raise explain_outdated(error) from None
        self.valid_sets.append(data)
        self.name_valid_sets.append(name)
        return self

    def set_train_data_name(self, name: str) -> Booster:
        """Choose what results call the training data.

        Args:
            name: The name, in place of ``"training"``.

        Returns:
            This Booster.
        """
        self._train_data_name = name
        return self

    def eval(self, data: Dataset, name: str, feval: Metrics = None) -> list[EvalResult]:
        """Evaluate on `data`, which becomes a validation set if it is not yet known.

        Args:
            data: The Dataset.
            name: Its name in the results.
            feval: A custom metric or a list of them, each ``feval(predictions, data)`` returning
                ``(name, value, higher_is_better)`` or a list of such tuples.

        Returns:
            An ``EvalResult`` for each metric.
        """
        _check_dataset(data, "Evaluation")
        trainer = self._training()
        if data not in trainer.sets:
            self.add_valid(data, name)
        return trainer.evaluate([(trainer.sets.index(data), name)], feval)

    def eval_train(self, feval: Metrics = None) -> list[EvalResult]:
        """Evaluate on the training data.

        Args:
            feval: A custom metric or a list of them, each ``feval(predictions, dataset)`` returning
                ``(name, value, higher_is_better)`` or a list of such tuples.

        Returns:
            An ``EvalResult`` for each metric.
        """
        return self._training().evaluate([(0, self._train_data_name)], feval)

    def eval_valid(self, feval: Metrics = None) -> list[EvalResult]:
        """Evaluate on every validation set.

        Args:
            feval: A custom metric or a list of them, each ``feval(predictions, dataset)`` returning
                ``(name, value, higher_is_better)`` or a list of such tuples.

        Returns:
            An ``EvalResult`` for each set and metric.
        """
        return [] if self._trainer is None else self._trainer.evaluate(self._named_sets(1), feval)

    def _named_sets(self, first: int) -> list[tuple[int, str]]:
        """Return the numbers and names of the sets from one on. The training data is 0."""
        return list(enumerate((self._train_data_name, *self.name_valid_sets)))[first:]

    def refit(
        self,
        data: Any,
        label: Any,
        decay_rate: float = 0.9,
        reference: Dataset | None = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Iterable[str] | str = "auto",
        categorical_feature: Iterable[str] | Iterable[int] | str = "auto",
        dataset_params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Booster:
        """Keep the splits, and fit the leaves' values to new data.

        Args:
            data: The rows: anything that a ``Dataset`` can be made from, apart from a saved
                Dataset.
            label: A target for each row, or the name of their column in `data`.
            decay_rate: The share of its old value that each leaf keeps.
            reference: A Dataset whose bins the new data is to use.
            weight: A weight for each row.
            group: For ranking, the number of rows in each query. A column holds query ids instead.
            init_score: Raw scores to start from, with a column for each class if there are several.
            feature_name: The columns' names, or ``"auto"`` for those of `data`. For data read in
                batches, a list of some of its columns selects them.
            categorical_feature: The names or positions of the categorical columns. ``"auto"`` takes
                string columns and unordered category columns.
            dataset_params: Parameters for the Dataset that is made of `data`.
            free_raw_data: Whether to drop the reference to `data` once it is binned. It stays if
                ``feature_pre_filter`` left out a column, which a lower ``min_data_in_leaf`` may
                need.
            validate_features: Raise unless a frame's columns are the model's, in order.
            **kwargs: Parameters for finding the rows' leaves, as ``predict`` takes them.

        Returns:
            A new Booster. This one is not changed.
        """
        if not is_auto(feature_name):
            feature_name = [str(name) for name in feature_name]
        names = feature_name if isinstance(feature_name, list) else None
        if isinstance(data, Dataset):
            raise TypeError("Cannot use Dataset instance for refit; pass the raw data")
        header = {"header": True} if kwargs.pop("data_has_header", False) else {}
        # A model file always says "cpu", for LightGBM's sake, and that is no wish of the user's.
        params = _params.without(
            self.params, "device_type", "categorical_feature", *_cluster.NETWORK
        )
        for overrides in (
            self._placement,
            header,
            dataset_params or {},
            {"refit_decay_rate": decay_rate},
        ):
            params = _params.merged(params, overrides)
        layout = _params.only(params, "header", "decimal_mark", "label_column")
        reading = _params.merged(self._options(kwargs).params, layout)
        is_file = _batches.is_file_for_library(data)
        with self._lock:
            request = Prediction(
                self._model, PredictKind.LEAF, 0, -1, reading, validate_features, names
            )
            leaves = None if is_file else request.run(data)
        dataset = Dataset(
            data,
            label,
            reference,
            weight,
            group,
            init_score,
            feature_name,
            categorical_feature,
            _params.merged(params, {"task": "refit"}),  # so only columns with splits are needed
            free_raw_data,
        )
        base = self._snapshot()
        dataset._continue_from(base, scored=False)
        refitted = Booster._continuing(params, dataset, base)
        trainer = refitted._training()
        trainer.refit(request.run_source(dataset._built(), data) if is_file else leaves)
        refitted.free_dataset()
        refitted.train_set, refitted.best_iteration = dataset, self.best_iteration
        return refitted

    def free_dataset(self) -> Booster:
        """End training, releasing the Datasets and device memory.

        Returns:
            This Booster.
        """
        with self._lock:
            self._last_device = self.device
            self._trainer, self.train_set, self.valid_sets = None, None, []
        self._lock = NO_LOCK
        return self

    def model_from_string(self, model_str: str) -> Booster:
        """Replace the model with the one in a text, ending any training.

        Args:
            model_str: A text from ``model_to_string``, or what a model file holds.

        Returns:
            This Booster.
        """
        model = Model.from_text(model_str)
        placement = self.free_dataset()._placement
        self._hold(model)
        self._place(placement)
        self.params = model.params()
        return self

    def set_network(
        self,
        machines: Iterable[str] | str,
        local_listen_port: int = 12400,
        listen_time_out: int = 120,
        num_machines: int = 1,
    ) -> Booster:
        """Connect to other machines, which then share the Datasets that this thread builds.

        Args:
            machines: Every rank's ``host:port``, in a list or joined by commas.
            local_listen_port: This rank's port.
            listen_time_out: How many minutes to wait for the others.
            num_machines: The number of ranks.

        Returns:
            This Booster.
        """
        _cluster.join(
            {
                "machines": machines if isinstance(machines, str | set) else list(machines),
                "local_listen_port": local_listen_port,
                "time_out": listen_time_out,
                "num_machines": num_machines,
            }
        )
        return self

    def free_network(self) -> Booster:
        """Undo ``set_network``.

        Returns:
            This Booster.
        """
        _cluster.leave()
        return self

    def _attributes(self) -> dict[str, Any]:
        saved = {key: value for key, value in vars(self).items() if key not in _NOT_SAVED}
        return {**saved, "_last_device": self.device}

    def __getstate__(self) -> dict[str, Any]:
        # The machine that loads this may have other GPUs.
        placement = _params.without(self._placement, "gpu_device_id")
        text = self._text(ModelFormat.TEXT, ALL_ROUNDS)
        return _stored.numbered({**self._attributes(), "_handle": text, "_placement": placement})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _stored.checked(state, self)
        # LightGBM's pickles have the text under one of these keys, and can be read as well.
        self._hold(Model.from_text(state.pop("_handle", None) or state.pop("handle")))
        self._place(state.pop("_placement", {}))
        for derived in ("pandas_categorical", "train_set_version", "_Booster__num_class"):
            state.pop(derived, None)
        vars(self).update(state)

    def __deepcopy__(self, *args: Any, **kwargs: Any) -> Booster:
        twin = type(self).__new__(type(self))
        twin._hold(self._snapshot())
        twin._place(self._placement)
        vars(twin).update(copy.deepcopy(self._attributes()))
        return twin

    def __copy__(self) -> Booster:
        return self.__deepcopy__()
