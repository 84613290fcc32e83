"""The model and the results of one regression quantile."""

from typing import Any

import numpy as np
from statsmodels.robust.robust_linear_model import RLMResultsWrapper

from sm_robust.inputs.formula import callers_environment
from sm_robust.inputs.options import check_choice
from sm_robust.kernels.arrays import Array
from sm_robust.methods import L1
from sm_robust.quantiles.process import QuantileProcess
from sm_robust.regression.fitting import Options, fit_options
from sm_robust.regression.model import RLM
from sm_robust.regression.results import RLMResults
from sm_robust.scale.density import quantiles, statsmodels_window
from sm_robust.solvers.simplex import SIZE_ROWS

# Those of a linear fit's facts that the summary keeps.
SHOWN = (
    "Dep. Variable:",
    "Model:",
    "Cov Type:",
    "Weights:",
    "No. Observations:",
    "Df Residuals:",
    "Df Model:",
    "No. Clusters:",
)


class QuantRegResults(RLMResults):
    """One regression quantile. It has all of `RLMResults`, and those of statsmodels' besides.

    Attributes
    ----------
    q
        The quantile.
    prsquared
        Koenker and Machado's (1999): 1 less the check loss, as a share of a constant's.
    sparsity, bandwidth
        1 over the errors' density at the quantile, and the width that it was taken over, as
        statsmodels has them. The default standard errors do not use them.
    """

    __module__ = "sm_robust"

    # As in statsmodels.
    aic = bic = llf = mse = mse_model = mse_total = centered_tss = uncentered_tss = np.nan

    title = "Quantile Regression Results"

    def facts(self, yname: str | None) -> tuple[dict[str, str], dict[str, str]]:
        left, right = (
            {k: v for k, v in side.items() if k in SHOWN} for side in super().facts(yname)
        )
        left |= {"Model:": "QuantReg", "Quantile:": f"{self.q:g}"}
        return left, right | {"Pseudo R-squared:": f"{self.rsquared:.3f}"}

    @property
    def q(self) -> float:
        return self.method.quantile

    @property
    def prsquared(self) -> float:
        return L1(self.q).rsquared(self.problem, self.solution, True, tapered=False)

    @property
    def _window(self) -> tuple[float, float]:
        (problem, _, solution), kwds = self.fit.repeated(), self.cov_kwds
        choices = kwds.get("kernel", "epa"), kwds.get("bandwidth", "hsheather")
        try:
            density, width = statsmodels_window(
                solution.resid(problem), problem.y, self.q, *choices
            )
        except ValueError:
            return np.nan, np.nan
        return problem.y_unit / density, problem.y_unit * width

    sparsity = property(lambda self: self._window[0])
    bandwidth = property(lambda self: self._window[1])
    iterations = property(lambda self: self.fit_history["iteration"])
    history = property(lambda self: {"params": [self.params], "mse": [np.nan]})


class QuantReg(RLM):
    """Quantile regression (Koenker and Bassett 1978), solved exactly. In R: `quantreg::rq`.

    It takes the arguments of `RLM`, less the method. `smr.quantreg` makes it from a formula.
    """

    __module__ = "sm_robust"

    only_method = "l1"

    def fit(  # type: ignore[override]
        self, q: Any = 0.5, vcov: str = "robust", kernel: str | None = None,
        bandwidth: str | None = None, max_iter: int | None = None, p_tol: float | None = None, *,
        cov_type: str | None = None, cov_kwds: dict[str, Any] | None = None,
        use_t: bool | None = None,
    ) -> Any:  # fmt: skip
        """Fit a quantile, or with a list of them give a `QuantileProcess`.

        Parameters
        ----------
        q
            Between 0 and 1.
        vcov
            "robust" allows unequal spread and ties, and "iid" takes the errors to be alike.
        kernel, bandwidth
            Either asks for statsmodels' own standard errors, with its choices of these.
        max_iter, p_tol
            Accepted as in statsmodels. The solution is exact, so they have no effect.
        cov_type, cov_kwds, use_t
            As in `RLM.fit`, for clusters and the like.

        Returns
        -------
        QuantRegResults or QuantileProcess
        """
        check_choice("vcov", vcov, ("robust", "iid"))
        chosen = {
            name: value for name, value in (("kernel", kernel), ("bandwidth", bandwidth)) if value
        }
        if cov_type and (chosen or vcov == "iid"):
            raise ValueError("Give cov_type, or else vcov, kernel and bandwidth.")
        if chosen or vcov == "iid":
            cov_type, cov_kwds = "kernel", chosen | {"iid": vcov == "iid"}
        levels = np.atleast_1d(np.asarray(q, float)).tolist()
        if not levels or len(set(levels)) < len(levels):
            raise ValueError(f"q must hold one or more different quantiles; got {q!r}.")
        self._current_method()
        options = fit_options(L1(), cov_type=cov_type, cov_kwds=cov_kwds, use_t=use_t)
        self._code_rows(options.vcov)
        fits = self._fit_each([L1(level) for level in sorted(levels)], options)
        return QuantileProcess(fits) if np.ndim(q) else fits[0]

    def _fit_each(self, methods: list[L1], options: Options) -> list[Any]:
        problem, fits, start = self.problem, [], None
        for method, following in zip(methods, [*methods[1:], None], strict=True):
            rng = np.random.default_rng(0)
            solution = method.solve(problem, rng, start)
            results = QuantRegResults(self, options._replace(method=method), solution, rng)
            fits.append(RLMResultsWrapper(results))
            if following and problem.shift is not None:
                start = (
                    solution.beta
                    + _gap(solution.resid(problem), following.quantile) * problem.shift
                )
        self.weights = results.precisions
        results.warn(stacklevel=4)
        return fits


def _gap(resid: Array, q: float) -> float:
    """Roughly how far another quantile lies from a fit."""
    return float(quantiles(resid[:: 1 + len(resid) // SIZE_ROWS], [q])[0])


def quantreg(formula: str, data: Any, *args: Any, **options: Any) -> QuantReg:
    """Make a quantile regression from a formula, as `smf.quantreg` does.

    From Koenker and Bassett (1978). In R: `quantreg::rq`.

    Parameters
    ----------
    formula
        A patsy formula, such as "y ~ x + C(g)".
    data
        A pandas or Polars frame.
    args, options
        Those of `RLM.from_formula`, less the method.

    Returns
    -------
    QuantReg
        Call its `fit`.

    Examples
    --------
    >>> import statsmodels.api as sm
    >>> import sm_robust as smr
    >>> model = smr.quantreg("foodexp ~ income", sm.datasets.engel.load().data)
    >>> model.fit(q=[0.1, 0.5, 0.9]).params.loc["income"].round(3).tolist()
    [0.402, 0.56, 0.686]
    """
    options["eval_env"] = callers_environment(options.get("eval_env"))
    return QuantReg.from_formula(formula, data, *args, **options)
