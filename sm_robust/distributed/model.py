"""The model for a Dask frame."""

import dataclasses
import warnings
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
import pandas as pd
import patsy

from sm_robust import methods
from sm_robust.core.problem import Problem, Rows
from sm_robust.distributed.partitions import Partitions, Reader, Residuals
from sm_robust.distributed.results import PartitionedResults, PartitionedWrapper
from sm_robust.distributed.survey import Survey, completed, usable_rows
from sm_robust.inputs.formula import Design, formula_names, from_formula
from sm_robust.inputs.options import Seed, as_integer
from sm_robust.inputs.roles import STATEFUL, Role, is_row_wise
from sm_robust.regression.model import RLM, chosen_method, with_options

# In standard errors. Each further digit would cost a pass over the data.
TOL = 1e-6

SANDWICHES = ("HC0", "HC1", "HC2", "HC3", "HC4")


@dataclass(frozen=True)
class _Spread(Problem):
    """A problem whose columns and response are in the partitions."""

    sample: Rows

    @property
    def at_hand(self) -> Rows:
        return self.sample

    @property
    def p(self) -> int:
        return self.sample.p


class PartitionedRLM:
    """`smr.rlm` for a Dask frame. The frame is first read by `fit`."""

    def __init__(
        self, formula: str, data: Any, *, M: Any = None, missing: str = "drop",
        method: str | methods.Method | None = None, var_weights: str | None = None,
        eval_env: patsy.EvalEnvironment, **others: Any,
    ) -> None:  # fmt: skip
        self.method: Any = chosen_method(method, M)
        if not isinstance(self.method, methods.MM | methods.S | methods.M):
            raise ValueError(
                f"The {self.method.name} estimate needs its rows in memory. A Dask frame "
                "takes the methods 'mm', 's' and 'm'."
            )
        if others or not isinstance(var_weights, str | None):
            raise ValueError(
                "With a Dask frame the options are method, M, missing, and var_weights "
                "as a column's name."
            )
        if not is_row_wise(formula, also=STATEFUL):
            raise ValueError(
                "With a Dask frame a formula may call only NumPy's elementwise functions and "
                "patsy's own. Others could mean something else in each partition, so add a "
                "column instead."
            )
        used, self.namespace = formula_names(formula, data.columns, eval_env)
        self.data = data[[name for name in data.columns if name in used or name == var_weights]]
        self.formula, self.missing, self.var_weights = formula, missing, var_weights

    def fit(
        self, maxiter: int | None = None, tol: float | None = None, *, cov_type: str | None = None,
        use_t: bool | None = None, rng: Seed = 0, **options: Any,
    ) -> Any:  # fmt: skip
        """Fit the model. The options are those of `RLM.fit`, with "HC0" to "HC4" as covariances."""
        method: Any = with_options(
            self.method, maxiter=maxiter, tol=tol or max(self.method.tol, TOL), **options
        )
        cov_type = (cov_type or method.default_cov_type).upper()
        if cov_type not in SANDWICHES:
            raise ValueError(f"With a Dask frame cov_type must be one of {', '.join(SANDWICHES)}.")
        if isinstance(method, methods.M) and callable(method.scale) and not method.scale_is_summed:
            raise ValueError(
                "A scale function needs all residuals in memory. Use 'mad', 'huber' or a number."
            )
        parts, seed = self.data.to_delayed(), as_integer(rng)
        model, partitions, n = self._surveyed(parts, seed)
        problem = model.problem
        rows = Residuals(partitions, problem, n, np.zeros(problem.p))
        fields: Any = {
            field.name: getattr(problem, field.name) for field in dataclasses.fields(problem)
        }
        whole = _Spread(**fields | {"columns": rows, "y": rows}, sample=problem)
        end = method.descent(whole, np.random.default_rng(seed))
        if end.scale == 0:
            raise ValueError(
                "Most rows lie on one plane, so the scale is 0. Lower the breakdown "
                "point, or fit a sample in memory."
            )
        model.nobs, model.df_resid = float(n), float(n - problem.p)
        results = PartitionedResults(model, method, end, rows.residuals(end.beta), cov_type, use_t)
        # Rival fits show in the sample as well as in the whole.
        results.details = method.solve(problem, np.random.default_rng(seed)).details
        results.data = self.data
        for category, message in results.findings:
            warnings.warn(message, category, stacklevel=2)
        return PartitionedWrapper(results)

    def _surveyed(self, parts: list[Any], seed: int) -> tuple[Any, Partitions, int]:
        """The model of a sample that spans the design, the partitions, and their usable rows."""
        survey = Survey(self.formula, self.namespace, self.var_weights, seed)
        rows, n_given, n_zero_weight = survey.run(parts)
        environment = patsy.EvalEnvironment([self.namespace])
        weights = {"var_weights": self.var_weights}
        sample, design, _ = from_formula(self.formula, rows, environment, "drop", weights)
        transforms, passes = _learned(design, parts, self.var_weights)
        if transforms:
            design = dataclasses.replace(design, transforms=transforms)
            (y, exog), _ = design.matrices(design.frame, *design.infos)
            sample = dataclasses.replace(sample, y=y[:, 0], exog=exog)
        reader = Reader(
            self.formula, _examples(design), design.namespace, transforms, self.var_weights,
            self.missing, dataclasses.replace(sample.problem().frame, mixing=None),
        )  # fmt: skip
        partitions = Partitions(parts, reader, 1 + passes)
        sample, n = completed(sample, partitions)
        dropped: Any = {"n_missing": n_given - n - n_zero_weight, "n_zero_weight": n_zero_weight}
        model = RLM.from_sample(dataclasses.replace(sample, **dropped), design, self.method, None)
        partitions.reader = dataclasses.replace(reader, frame=model.problem.frame)
        return model, partitions, n


def _learned(design: Design, parts: list[Any], weights: str | None) -> tuple[dict[str, Any], int]:
    """patsy's stateful transforms learn in sequence, from one partition's columns at a time."""
    names = [name for name in design.frame if Role.STATEFUL in design.roles[name]]
    factors = [
        factor
        for info in design.infos
        for factor, state in info.factor_infos.items()
        if state.state["transforms"]
    ]
    if not factors:
        return {}, 0

    formula = design.formula

    def columns(part: pd.DataFrame) -> pd.DataFrame:
        return usable_rows(part, formula, weights)[names]

    environment = patsy.EvalEnvironment([design.namespace])
    states: dict[Any, dict[str, Any]] = {factor: {} for factor in factors}
    passes = {
        factor: factor.memorize_passes_needed(state, environment)
        for factor, state in states.items()
    }
    for turn in range(max(passes.values())):
        learning = [factor for factor in factors if turn < passes[factor]]
        for part in parts:
            chunk = design.like_fitted(dask.delayed(columns)(part).compute(), strict=False)
            for factor in learning if len(chunk) else ():
                factor.memorize_chunk(states[factor], turn, chunk)
        for factor in learning:
            factor.memorize_finish(states[factor], turn)
    learned = {
        factor.name(): {name: vars(transform) for name, transform in state["transforms"].items()}
        for factor, state in states.items()
    }
    return learned, max(passes.values())


def _examples(design: Design) -> pd.DataFrame:
    """Enough of the sample for patsy to describe the same design again."""
    computed = any(
        state.type == "categorical"
        and not isinstance(design.frame.get(factor.name(), pd.Series()).dtype, pd.CategoricalDtype)
        for factor, state in design.infos[1].factor_infos.items()
    )
    stateful = any(Role.STATEFUL in design.roles[name] for name in design.frame)
    return design.frame if computed or stateful else design.frame.iloc[:1].copy()
