"""The product as a scikit-learn classifier. It imports TensorFlow only when it is fitted."""

import contextlib
import inspect
import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from fisher_da_tf import quiet
from fisher_da_tf.data.domain import tidy_name
from fisher_da_tf.errors import UserError
from fisher_da_tf.progress import say
from fisher_da_tf.runs.config import INPUT_SETTINGS, SETTINGS, Config
from fisher_da_tf.runs.config_files import load_config

if TYPE_CHECKING:
    from fisher_da_tf.commands.fit import Trained
    from fisher_da_tf.serving.classifier import Predictions

_OF_FILES = (*INPUT_SETTINGS, "workdir", "label_column", "skip_unreadable")
_SETTINGS = [name for name in SETTINGS if name not in _OF_FILES]
_CODE = ("model_class", "criterion", "teacher_class")
_WITHOUT_ADAPTATION = {
    "pseudo_label_weight": 0,
    "entropy_weight": 0,
    "transfer": "none",
    "transfer_weight": 1,
    "center_domains": False,
    "class_shares": "source",
}


class AdaptiveClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that adapts to unlabelled examples from where it will be used.

    It trains as `train` does, and needs no folder. It passes scikit-learn's `check_estimator`,
    except that its probabilities are float32: they can differ in the seventh digit when rows are
    reordered or left out, which the two `check_methods_*_invariance` may notice.

    Args:
        config: `"fast"`, `"accurate"`, `"best"`, `"paper"` or a YAML file.
        verbose: Whether to print what was read, any warnings, and the verdict.
        **settings: Any settings of `train` but its files, such as `steps`, `seed` and
            `column_types`, and its `model_class`, `criterion` and `teacher_class`. `None` leaves
            a setting to the config, and `"none"` turns it off.

    Attributes:
        classes_: The labels of `y`, in the order of `predict_proba`'s columns.
        verdict_: What to make of the model on `X_target`. It has the `outcome`, `headline`,
            `reason`, `estimate` and `warnings` of `results.json`.
        notes_: How the columns were taken, and what was left out or changed.
        model_: The `FisherDA`.

    Example:

    >>> X, y = np.random.default_rng(0).normal(size=(80, 2)), np.arange(80) % 2
    >>> X[:, 0] += 4 * y
    >>> classifier = fda.AdaptiveClassifier(steps=50).fit(X, y, X_target=X + 1)
    >>> classifier.predict([[1, 1], [5, 1]]).tolist()
    [0, 1]
    """

    __metadata_request__fit: ClassVar = {"X_target": True}

    def __init__(self, config: str = "accurate", *, verbose: bool = False, **settings: Any) -> None:
        self.config = config
        self.verbose = verbose
        for name in (*_SETTINGS, *_CODE):
            setattr(self, name, settings.pop(name, None))
        if settings:
            raise TypeError(f"AdaptiveClassifier has no setting {next(iter(settings))!r}.")

    def fit(self, X: Any, y: Any, X_target: Any = None) -> "AdaptiveClassifier":
        """Learns from labelled examples, and adapts to unlabelled ones.

        Args:
            X: A data frame, an array of rows or images, or a list of image files.
            y: The class of each example.
            X_target: Examples of the same kind from the place to adapt to. Without them, it
                trains an ordinary classifier, whose verdict holds for data like `X`.

        Raises:
            UserError: If the settings or the data are at fault.
        """
        examples = _checked(X)
        config = self._config(adapts=X_target is not None, label_column=getattr(y, "name", None))
        classes, class_ids = _classes(y, examples)
        if isinstance(X_target, pd.DataFrame) and isinstance(examples, np.ndarray):
            raise UserError(
                "X is an array, and X_target a data frame. Give both in one form. In a Pipeline, "
                'add transform_input=["X_target"], so that its steps transform both.'
            )
        columns = list(examples.columns) if isinstance(examples, pd.DataFrame) else None
        target = examples if X_target is None else _with_columns(_checked(X_target), columns)
        names = _class_names(classes)
        code = {name: getattr(self, name) for name in _CODE if getattr(self, name)}
        with self._output():
            from fisher_da_tf.commands.fit import fit

            trained = fit(config, code, examples, [names[index] for index in class_ids], target)

        self._trained: Trained = trained
        self._columns = columns
        self._order = np.array([trained.model.class_names.index(name) for name in names])
        self.classes_ = classes
        self.verdict_ = trained.verdict
        self.notes_ = trained.notes
        self.n_features_in_ = examples.shape[1] if examples.ndim > 1 else 1
        self.__dict__.pop("feature_names_in_", None)
        if columns and all(isinstance(name, str) for name in columns):
            self.feature_names_in_ = np.array(columns, object)
        if self.verbose:
            low, high = self.verdict_.estimate
            say(*self.notes_, self.verdict_.headline, f"Estimated accuracy: {low:.0%}-{high:.0%}.")
        return self

    def predict(self, X: Any) -> Any:
        """Returns each example's class. For a data frame, that is a series with its index."""
        class_ids = self._predictions(X).class_ids
        labels = self.classes_[np.argsort(self._order)[class_ids]]
        unknown_name = self._trained.about.unknown_name
        if unknown_name:
            labels = np.where(class_ids < 0, unknown_name, labels.astype(object))
        if isinstance(X, pd.DataFrame | pd.Series):
            return pd.Series(labels, X.index)
        return labels

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns each example's probabilities [N, K], in the order of `classes_`."""
        probabilities = self._predictions(X).probabilities[:, self._order].astype("float64")
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def export(self, path: str | Path, format: str = "saved_model") -> Path:
        """Exports the model, as `fisher-da export` does, and returns the path of what it wrote.

        Args:
            path: The folder. A SavedModel becomes its next numbered version.
            format: `"saved_model"`, `"litert"` or `"onnx"`.
        """
        check_is_fitted(self)
        with self._output():
            return self._trained.export(Path(path).expanduser(), format)

    @property
    def model_(self) -> Any:
        """The `FisherDA`."""
        check_is_fitted(self)
        return self._trained.model

    def _config(self, adapts: bool, label_column: object) -> Config:
        given = {name: getattr(self, name) for name in _SETTINGS}
        settings = {name: value for name, value in given.items() if value is not None}
        settings["label_column"] = "\0" if label_column is None else label_column
        config = load_config(str(self.config), settings | ({} if adapts else _WITHOUT_ADAPTATION))
        config.check_method()
        return config

    def _predictions(self, X: Any) -> "Predictions":
        check_is_fitted(self)
        examples = _checked(X)
        is_positional = not hasattr(X, "columns") and examples.ndim == 2
        if is_positional and examples.shape[1] != self.n_features_in_:
            raise UserError(
                f"X has {examples.shape[1]} features, but AdaptiveClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        examples = _with_columns(examples, self._columns)
        is_table = self._trained.classifier.runtime.vector_width
        if is_table and examples.ndim == 1:
            examples = pd.DataFrame(examples)
        elif is_table and self._columns is None:
            examples = np.asarray(examples)
        with self._output():
            return self._trained.classifier.predict(examples)

    @contextlib.contextmanager
    def _output(self) -> Iterator[None]:
        quiet.import_tensorflow()
        with contextlib.nullcontext() if self.verbose else quiet.silence():
            yield

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_trained" in state:  # Packed apart, so that TensorFlow is imported quietly first.
            state["_trained"] = pickle.dumps(state["_trained"])
        return state

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        # A setting that is newer than the pickle is left to the config.
        super().__setstate__(dict.fromkeys(_SETTINGS) | dict(state))
        if "_trained" in state:
            with self._output():
                self._trained = pickle.loads(state["_trained"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _html_repr(self) -> str:
        from sklearn.utils import estimator_html_repr

        diagram = estimator_html_repr(self)
        if not hasattr(self, "verdict_"):
            return diagram
        from fisher_da_tf.report.notebook import verdict_card

        return verdict_card(self.verdict_, self.notes_) + diagram


def _checked(examples: Any) -> Any:
    """Returns a data frame, an array of numbers, or one of image files or texts [N]."""
    if hasattr(examples, "to_pandas"):
        examples = examples.to_pandas()
    if isinstance(examples, pd.DataFrame):
        return examples
    if isinstance(examples, list | tuple | pd.Series | np.ndarray) and np.ndim(examples) == 1:
        array = np.array(list(examples), object)
        if any(isinstance(cell, str | Path) for cell in array):
            return array
    array = check_array(examples, dtype=None, allow_nd=True, ensure_all_finite=False)
    return array if array.dtype.kind in "buif" else pd.DataFrame(array).infer_objects()


def _with_columns(examples: Any, columns: list[Any] | None) -> Any:
    """Gives a frame's columns to rows that have no names of their own."""
    is_unnamed = isinstance(getattr(examples, "columns", pd.RangeIndex(0)), pd.RangeIndex)
    if columns and is_unnamed and examples.shape[1:] == (len(columns),):
        return pd.DataFrame(examples).set_axis(columns, axis=1)
    return examples


def _classes(y: Any, examples: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct labels, and each example's index among them."""
    if y is None:
        raise UserError("AdaptiveClassifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    check_consistent_length(examples, y)
    if pd.isna(y).any():
        raise UserError("y contains NaN. Give every example of X a class, or remove it.")
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def _class_names(classes: np.ndarray) -> list[str]:
    """Returns the labels as an export writes them."""
    names = [tidy_name(str(label)) for label in classes]
    if not all(names) or len(set(names)) < len(names):
        raise UserError("y has an empty label, or labels that differ only in spaces. Rename them.")
    return names


def _name_settings() -> None:
    """Puts each setting in the signature, where scikit-learn and notebooks look for them."""
    signature = inspect.signature(AdaptiveClassifier.__init__)
    *own, _ = signature.parameters.values()
    kind = inspect.Parameter.KEYWORD_ONLY
    named = [inspect.Parameter(name, kind, default=None) for name in (*_SETTINGS, *_CODE)]
    vars(AdaptiveClassifier.__init__)["__signature__"] = signature.replace(parameters=own + named)


_name_settings()
