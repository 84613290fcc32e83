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
from sm_robust.distributed.partitions import Block, Partitions, Reader, Residuals
from sm_robust.distributed.results import PartitionedResults, PartitionedWrapper
from sm_robust.distributed.survey import LUCK, Survey
from sm_robust.inputs.formula import Design, formula_names, from_formula
from sm_robust.inputs.roles import STATEFUL, Role, is_row_wise, needs_value
from sm_robust.linalg.arrays import Array
from sm_robust.linalg.cholesky import whitening
from sm_robust.linalg.problem import Problem, Rows
from sm_robust.linalg.products import weighted_gram
from sm_robust.model import RLM, chosen_method, with_options
from sm_robust.options import Seed, as_integer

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
                "With a Dask frame a formula may call only NumPy's elementwise functions "
                "and patsy's "
                "own. Others could mean something else in each partition, so add a column instead."
            )
        used, self.namespace = formula_names(formula, data.columns, eval_env)
        self.data = data[[name for name in data.columns if name in used or name == var_weights]]
        self.formula, self.missing, self.var_weights = formula, missing, var_weights

    def fit(
        self, maxiter: int | None = None, tol: float | None = None, *, cov_type: str = "HC4",
        use_t: bool = True, rng: Seed = 0, **options: Any,
    ) -> Any:  # fmt: skip
        """Fit the model. The options are those of `RLM.fit`, with "HC0" to "HC4" as covariances."""
        method: Any = with_options(
            self.method, maxiter=maxiter, tol=tol or max(self.method.tol, TOL), **options
        )
        if cov_type.upper() not in SANDWICHES:
            raise ValueError(f"With a Dask frame cov_type must be one of {', '.join(SANDWICHES)}.")
        if isinstance(method, methods.M) and callable(method.scale) and not method.scale_is_summed:
            raise ValueError(
                "A scale function needs all residuals in memory. Use 'mad', 'huber' or a number."
            )
        parts, rng = self.data.to_delayed(), as_integer(rng)
        model, transforms, passes = self._sample_model(parts, rng)
        problem, design = model.problem, model.design
        reader = Reader(
            self.formula,
            _examples(design),
            design.namespace,
            transforms,
            self.var_weights,
            self.missing,
            problem.frame,
        )
        partitions = Partitions(parts, reader, passes)
        n, gram = partitions.sum(_count)
        rows = Residuals(partitions, problem, n, np.zeros(problem.p))
        fields: Any = {
            field.name: getattr(problem, field.name) for field in dataclasses.fields(problem)
        }
        end = method.descent(
            _Spread(**fields | {"columns": rows, "y": rows}, sample=problem),
            np.random.default_rng(rng),
        )
        if end.scale == 0:
            raise ValueError(
                "Most rows lie on one plane, so the scale is 0. Lower the breakdown "
                "point, or fit a sample in memory."
            )
        model.nobs, model.df_resid = float(n), float(n - problem.p)
        model.sample = dataclasses.replace(
            model.sample, n_missing=self._n_given - n, n_zero_weight=0
        )
        model.normalized_cov_params = problem.covariance(whitening(gram).T / problem.y_unit)
        results = PartitionedResults(
            model, method, end, rows.residuals(end.beta), cov_type.upper(), use_t
        )
        results.data = self.data
        for category, message in results.findings:
            warnings.warn(message, category, stacklevel=2)
        return PartitionedWrapper(results)

    def _sample_model(self, parts: list[Any], seed: int) -> tuple[Any, dict[str, Any], int]:
        """The sample's model, what stateful terms learned from all rows, and the passes taken."""
        survey = Survey(
            self.formula, self.namespace, (self.var_weights,) if self.var_weights else (), seed
        )
        picks = [dask.delayed(survey.first)(part, k) for k, part in enumerate(parts)]
        while len(picks) > 1:
            picks = [
                dask.delayed(survey.picked)(*picks[low : low + 8])
                for low in range(0, len(picks), 8)
            ]
        rows, *sizes = dask.compute(picks[0], *(dask.delayed(len)(part) for part in parts))
        self._n_given, weights = sum(sizes), {"var_weights": self.var_weights}
        environment = patsy.EvalEnvironment([self.namespace])
        sample, design, _ = from_formula(
            self.formula, rows.drop(columns=[LUCK]), environment, "drop", weights
        )
        transforms, passes = _learned(design, parts, self.var_weights)
        if transforms:
            design = design.with_transforms(transforms)
            (y, exog), _ = design.matrices(design.frame, *design.infos)
            sample = dataclasses.replace(sample, y=y[:, 0], exog=exog)
        return RLM.from_sample(sample, design, self.method, None), transforms, 1 + passes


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
    needed = [name for name in design.frame if needs_value(design.roles[name])]

    def columns(part: pd.DataFrame) -> pd.DataFrame:
        return (part if weights is None else part[part[weights].fillna(0) != 0]).dropna(
            subset=needed
        )[names]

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


def _count(block: Block) -> tuple[int, Array]:
    return len(block.y), weighted_gram(block.columns, np.ones(len(block.y)))
