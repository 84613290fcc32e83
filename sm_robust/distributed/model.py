"""The model for a Dask frame."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import patsy

from sm_robust import methods
from sm_robust.core.problem import Problem
from sm_robust.distributed.partitions import Partitioned, Partitions, Reader
from sm_robust.distributed.results import PartitionedResults, PartitionedWrapper
from sm_robust.distributed.subsample import Census, Sampler, completed
from sm_robust.inference.vcov import KINDS
from sm_robust.inputs.design import FormulaDesign
from sm_robust.inputs.expressions import Columns, Expression
from sm_robust.inputs.formula import formula_names, from_formula
from sm_robust.inputs.options import Seed, as_integer
from sm_robust.inputs.syntax import STATEFUL, is_row_wise, split_effects
from sm_robust.regression.fitting import chosen_method, fit_options, with_options
from sm_robust.regression.model import RLM

# In standard errors. Each further digit would cost a pass over the data.
TOL = 1e-6


class PartitionedRLM:
    """`smr.rlm` for a Dask frame. The frame is first read by `fit`."""

    def __init__(
        self, formula: str, data: Any, *, M: Any = None, missing: str = "drop",
        method: str | methods.Method | None = None, var_weights: str | None = None,
        eval_env: patsy.EvalEnvironment, **others: Any,
    ) -> None:  # fmt: skip
        self.method = _summable(chosen_method(method, M))
        if others or not isinstance(var_weights, str | None):
            raise ValueError(
                "With a Dask frame the options are method, M, missing, and var_weights "
                "as a column's name."
            )
        if split_effects(formula)[1]:
            raise ValueError(
                "Absorbed effects need the rows in memory. Call compute() first, or write C(x)."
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

    def fit(self, *args: Any, rng: Seed = 0, **keywords: Any) -> PartitionedWrapper:
        """Fit the model. The options are those of `RLM.fit`, less those that need all rows."""
        options, seed = fit_options(self.method, None, *args, **keywords), as_integer(rng)
        method = _summable(options.method)
        if not options.vcov.kind.summable:
            offered = ", ".join(name for name, kind in KINDS.items() if kind.summable)
            raise ValueError(f"With a Dask frame cov_type must be one of {offered}.")
        model, partitions, census = self._sampled(self.data.to_delayed(), seed)
        if model.problem.whole and method.tol == type(method).tol:  # type: ignore[attr-defined]
            options = options._replace(method=with_options(method, tol=TOL))
        results = PartitionedResults(model, options, seed, self.data, partitions, census)
        results.warn(stacklevel=3)
        return PartitionedWrapper(results)

    def _sampled(self, parts: list[Any], seed: int) -> tuple[RLM, Partitions, Census]:
        """The model of a sample that spans the design. If it has every row, it is the whole."""
        rows, census = Sampler(self.formula, self.namespace, self.var_weights, seed).run(parts)
        environment = patsy.EvalEnvironment([self.namespace])
        weights = {"var_weights": self.var_weights}
        sample, design, _ = from_formula(self.formula, rows, environment, "drop", weights)
        transforms, passes = _learned(design, parts)
        if transforms:
            design = replace(design, transforms=transforms)
            y, exog = map(design.evaluated(design.frame, *design.infos).matrix, design.infos)
            sample = replace(sample, y=y[:, 0], exog=exog)
        first = sample.problem()
        unmixed = replace(first, standardizer=replace(first.standardizer, mixing=None))
        reader = Reader(
            self.formula, _examples(design), design.namespace, transforms, design.levels,
            self.var_weights, self.missing, _template(unmixed),
        )  # fmt: skip
        partitions = Partitions(parts, reader, 1 + passes)
        sample, n = completed(sample, partitions)
        n_missing = int(census.starts[-1]) - n - census.n_zero_weight
        sample = replace(sample, n_missing=n_missing, n_zero_weight=census.n_zero_weight)
        model = RLM.from_sample(sample, design, self.method, None)
        problem = model.problem
        partitions.reader = replace(reader, template=_template(problem))
        if n > len(first.y):
            whole = Partitioned(partitions, n, problem, problem.resolution)
            model.problem = replace(problem, whole=whole)
            model.nobs, model.df_resid = float(n), float(n - problem.p)
        return model, partitions, census


def _summable(method: methods.Method) -> methods.Method:
    if not method.is_summable:
        raise ValueError(
            f"This {method.name} estimate needs its rows in memory. A Dask frame takes the "
            "methods 'mm', 's' and 'm', the last with the scale 'mad', 'huber' or a number."
        )
    return method


def _template(problem: Problem) -> Problem:
    """A problem's standard form, with as little as can be of its rows."""
    return problem.for_rows(problem.endog[:1].copy(), problem.exog[:1].copy(), None, ())


def _learned(design: FormulaDesign, parts: list[Any]) -> tuple[dict[str, Any], int]:
    """patsy's stateful transforms learn in sequence, from one partition's columns at a time."""
    stateful = [expression for expression in replace(design).expressions if expression.passes]
    for expression in stateful:
        expression.learn(partial(_chunks, design, expression, parts))
    learned = {expression.code: expression.learned for expression in stateful}
    return learned, sum(expression.passes for expression in stateful)


def _chunks(design: FormulaDesign, expression: Expression, parts: list[Any]) -> Iterator[Columns]:
    for part in parts:
        yield design.like_fitted(part[expression.columns].compute(), [expression], strict=False)


def _examples(design: FormulaDesign) -> pd.DataFrame:
    """Enough of the sample to describe the same design again."""
    stateful = any(expression.passes for expression in design.expressions)
    return design.frame if stateful else design.frame.iloc[:1].copy()
