"""Adapters for scikit-learn, which is imported only with this module."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import pinvh
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    OutlierMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_is_fitted,
    validate_data,
)

from sm_robust import covariance
from sm_robust.components import pca
from sm_robust.core.distributions import chi2_quantile
from sm_robust.covariance.tuning import TYPICAL
from sm_robust.inputs.options import Seed, check_choice, check_share
from sm_robust.kernels.arrays import Array
from sm_robust.methods import Method, resolve
from sm_robust.regression.model import RLM

__all__ = ["RobustCovariance", "RobustPCA", "RobustRegressor"]


def _seed(random_state: Any) -> Seed:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return random_state


class RobustRegressor(RegressorMixin, BaseEstimator):
    """`smr.RLM` as a regressor. The whole result is in `result_`.

    Parameters
    ----------
    method
        A name, or an object from `smr.methods`.
    fit_intercept
        Whether to add a constant.
    random_state
        The seed of the search.

    Examples
    --------
    >>> import sm_robust as smr
    >>> stars = smr.datasets.load("stars")
    >>> RobustRegressor().fit(stars[["temperature"]], stars["light"]).coef_.round(2).tolist()
    [2.25]
    """

    def __init__(
        self, method: str | Method = "mm", fit_intercept: bool = True, random_state: Any = 0
    ) -> None:
        self.method, self.fit_intercept, self.random_state = method, fit_intercept, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "RobustRegressor":
        """A `sample_weight` of whole numbers has frequencies, and any other sampling weights."""
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64, ensure_min_samples=2)
        constants = int(bool(self.fit_intercept))
        exog = np.hstack([np.ones((len(X), constants)), X])
        if hasattr(self, "feature_names_in_"):
            exog = pd.DataFrame(
                exog, columns=["const"] * constants + [*self.feature_names_in_], copy=False
            )
        weights = {}
        if sample_weight is not None:
            values = _check_sample_weight(
                sample_weight, X, dtype=np.float64, ensure_non_negative=True
            )
            weights = {"sampling_weights" if (values % 1).any() else "freq_weights": values}
        self.result_ = RLM(y.astype(float), exog, method=self.method, **weights).fit(
            rng=_seed(self.random_state)
        )
        params = np.asarray(self.result_.params)
        self.coef_ = params[constants:]
        self.intercept_ = float(params[0]) if self.fit_intercept else 0.0
        self.scale_, self.weights_ = self.result_.scale, np.asarray(self.result_.weights)
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, the method's options too, such as `method__efficiency`."""
        params = super().get_params(deep)
        if deep and isinstance(self.method, Method):
            params |= {
                f"method__{f.name}": getattr(self.method, f.name) for f in fields(self.method)
            }
        return params

    def set_params(self, **params: Any) -> "RobustRegressor":
        nested = {key: params.pop(key) for key in [*params] if key.startswith("method__")}
        super().set_params(**params)
        if nested:
            options = {key.removeprefix("method__"): value for key, value in nested.items()}
            self.method = replace(resolve(self.method), **options)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.random_state is None
        return tags


class RobustCovariance(OutlierMixin, EmpiricalCovariance):
    """A function of `smr.covariance`, by name, in place of `MinCovDet` or `EllipticEnvelope`.

    It has `location_`, `covariance_`, `precision_`, the squared distances `dist_`, and the
    whole result in `result_`. `raw_support_` is the raw subset, and `support_` the rows within
    the 97.5% distance, or for "mrcd" those that `outliers()` does not list. For a test with a
    known level, use `result_.outliers(new=X)`.

    Parameters
    ----------
    method
        "hybrid", "mcd", "mrcd", "mve", "s" or "mm".
    random_state
        The seed of the search.
    contamination
        `predict` gives -1 to this share of the fitted rows, the farthest.

    Examples
    --------
    >>> import sm_robust as smr
    >>> RobustCovariance("mcd").fit(smr.datasets.load("stars")).location_.round(2).tolist()
    [4.41, 4.95]
    """

    store_precision, assume_centered = True, False

    def __init__(
        self, method: str = "hybrid", random_state: Any = 0, contamination: float = 0.1
    ) -> None:
        self.method, self.random_state, self.contamination = method, random_state, contamination

    def fit(self, X: Any, y: Any = None) -> "RobustCovariance":
        check_choice("method", self.method, ("hybrid", "mcd", "mrcd", "mve", "s", "mm"))
        check_share("contamination", self.contamination, 0.5)
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        if hasattr(self, "feature_names_in_"):
            X = pd.DataFrame(X, columns=self.feature_names_in_, copy=False)
        result = self.result_ = getattr(covariance, self.method)(X, rng=_seed(self.random_state))
        self.location_ = np.asarray(result.location)
        self._sort_rows()
        return self

    @property
    def covariance_(self) -> Array:
        """Formed when asked for, since it may not fit in memory."""
        return np.asarray(self.result_.covariance)

    @property
    def precision_(self) -> Array:
        # Inverted as correlations, or a variable in small units would count as constant.
        sizes = np.sqrt(np.diag(self.covariance_))
        sizes[sizes == 0] = 1.0
        return pinvh(self.result_.correlation) / sizes / sizes[:, None]

    def _sort_rows(self) -> None:
        result = self.result_
        self.raw_support_, self.dist_ = (
            np.asarray(result.support),
            np.asarray(result.distances) ** 2,
        )
        squares = self.dist_
        # As in MinCovDet, a reweighted estimate's rows are those that the raw one finds typical.
        if self.method == "mcd":
            raw = replace(result.scatter.estimate, root=result.scatter.estimate.raw_root)
            squares = replace(result.scatter, estimate=raw).distances(result.data.table) ** 2
        self.support_ = squares <= chi2_quantile(TYPICAL, max(len(result.scatter.free), 1))
        if self.method == "mrcd":
            self.support_ = np.asarray(result.pvalues()) >= 0.05
        self.offset_ = float(np.quantile(-np.nan_to_num(self.dist_), self.contamination))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Format 1 had no `contamination`, and nothing to predict with.
        super().__setstate__({"contamination": 0.1} | state)
        if "result_" in state and "offset_" not in state:
            self._sort_rows()

    def score_samples(self, X: Any) -> Array:
        """Minus the squared distances."""
        return -self.mahalanobis(X)

    def decision_function(self, X: Any) -> Array:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """1 for inliers, and -1 for outliers."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def mahalanobis(self, X: Any) -> Array:
        """Squared distances, which are infinite off the hyperplane of an exact fit."""
        check_is_fitted(self)
        return self.result_.mahalanobis(validate_data(self, X, reset=False)) ** 2


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`smr.pca` in place of `PCA`. The whole result is in `result_`.

    It has `components_`, `explained_variance_`, `explained_variance_ratio_`, `mean_`,
    `scale_` and `n_components_`.

    Parameters
    ----------
    n_components, scale
        As in `smr.pca`.
    random_state
        The seed of the search.

    Examples
    --------
    >>> import sm_robust as smr
    >>> RobustPCA(1).fit_transform(smr.datasets.load("stars")).shape
    (47, 1)
    """

    def __init__(
        self, n_components: int | None = None, scale: bool = False, random_state: Any = 0
    ) -> None:
        self.n_components, self.scale, self.random_state = n_components, scale, random_state

    def fit(self, X: Any, y: Any = None) -> "RobustPCA":
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        if hasattr(self, "feature_names_in_"):
            X = pd.DataFrame(X, columns=self.feature_names_in_, copy=False)
        result = pca(X, self.n_components, scale=self.scale, rng=_seed(self.random_state))
        self.result_, self.components_ = result, np.asarray(result.loadings).T
        self.n_components_ = self._n_features_out = result.n_components
        self.mean_, self.scale_ = np.asarray(result.center), np.asarray(result.scales)
        self.explained_variance_ = np.asarray(result.eigenvalues)
        self.explained_variance_ratio_ = np.asarray(result.explained_variance_ratio)
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.result_.transform(validate_data(self, X, reset=False))

    def inverse_transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.result_.inverse_transform(check_array(X))
