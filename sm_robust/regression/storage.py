"""What a saved fit holds: plain values in the user's units, under a format number.

A pickle of a fit names only `sm_robust.RLM`, `sm_robust.RLMResults`, statsmodels'
wrapper, norms and scales, NumPy's arrays and the user's own classes. Every later release
must open it, so a change to these dictionaries needs a new number and a migration.
"""

import dataclasses
from typing import Any

import pandas as pd
from statsmodels.robust.norms import RobustNorm
from statsmodels.robust.scale import HuberScale

from sm_robust import exceptions, methods
from sm_robust.inputs.formula import Design
from sm_robust.inputs.sample import Sample
from sm_robust.methods import Method, Solution
from sm_robust.regression.findings import Finding
from sm_robust.storage import (
    FORMAT,
    check_format,
    pack_index,
    pack_namespace,
    pack_values,
    unpack_index,
    unpack_namespace,
    unpack_values,
)

_MODEL_FACTS = ("k_constant", "nobs", "df_model", "df_resid")
_RESULT_FACTS = (
    "objective", "converged", "exact_fit", "n_rejected", "aliased", "cov", "cov_type", "cov_kwds",
    "use_t", "cov_params_default", "bse", "normalized_cov_params", "fit_history", "fit_options",
    "weights", "resid", "details", "cov_root", "rsquared",
)  # fmt: skip


def model_state(model: Any) -> dict[str, Any]:
    sample, design = model.sample, model.design
    return {
        "format": FORMAT,
        "sample": vars(sample) | {"index": pack_index(sample.index)},
        "given_index": None if sample.positions is None else pack_index(model.given_index),
        "design": design and _pack_design(design),
        "method": _pack_method(model.method),
        "const_idx": model.data.const_idx,
        **{name: getattr(model, name) for name in _MODEL_FACTS},
    }


def restore_model(model: Any, state: dict[str, Any]) -> None:
    check_format(state)
    sample = Sample(**state["sample"] | {"index": unpack_index(state["sample"]["index"])})
    design = state["design"] and _unpack_design(state["design"])
    given_index = sample.index if sample.positions is None else unpack_index(state["given_index"])
    model._attach(sample, design, _unpack_method(state["method"]), given_index)
    vars(model).update({name: state[name] for name in _MODEL_FACTS})
    model.data.const_idx, model.data.k_constant = state["const_idx"], state["k_constant"]
    if len(sample.y) == 0:
        model.endog = model.exog = model.data.endog = model.data.exog = None


def results_state(fit: Any, with_rows: bool = True) -> dict[str, Any]:
    names = ("model", "params", "scale", *_RESULT_FACTS)
    state = {
        name: getattr(fit, name) if with_rows or name not in ("weights", "resid") else None
        for name in names
    }
    return state | {
        "format": FORMAT,
        "cov_kwds": {name: value for name, value in fit.cov_kwds.items() if not callable(value)},
        "method": _pack_method(fit.method),
        "df_resid_inference": getattr(fit, "df_resid_inference", None),
        "findings": [(finding.category.__name__, finding.message) for finding in fit.findings],
        "solution": None if state["weights"] is None else _pack_solution(fit),
    }


def restore_results(fit: Any, state: dict[str, Any]) -> None:
    check_format(state)
    fit._begin(state["model"], state["params"], state["scale"])
    for name in _RESULT_FACTS:
        setattr(fit, name, state[name])
    fit.method = _unpack_method(state["method"])
    fit._stored_solution = state["solution"]
    fit.findings = [Finding(getattr(exceptions, name), text) for name, text in state["findings"]]
    if state["df_resid_inference"] is not None:
        fit.df_resid_inference = state["df_resid_inference"]
    if fit.weights is None:
        fit.remove_data()


def _pack_solution(fit: Any) -> dict[str, Any]:
    solution, problem = fit.solution, fit.model.problem
    return {
        "weights": solution.weights,
        "psi": solution.psi,
        "slope": solution.slope,
        "other_params": {name: problem.params(beta) for name, beta in solution.other_betas.items()},
    }


def restored_solution(fit: Any) -> Solution:
    """The solution of a loaded fit, in whatever standard form this release uses."""
    problem, stored = fit.model.problem, fit._stored_solution
    return Solution(
        problem.beta(fit.params),
        fit.scale / problem.y_unit,
        fit.objective / problem.y_unit**fit.method.objective_power,
        problem.standard_resid(fit.model.sample.repeat(fit.resid)),
        stored["weights"],
        stored["psi"],
        stored["slope"],
        fit.converged,
        fit.fit_history["iteration"],
        fit.details,
        {name: problem.beta(params) for name, params in stored["other_params"].items()},
    )


def _pack_method(method: Method) -> dict[str, Any]:
    """A method by name and options. Of a function, only the name is kept."""
    options = {field.name: getattr(method, field.name) for field in dataclasses.fields(method)}
    if type(method) not in methods.BY_NAME.values():
        return {"own": method}
    return {"name": method.name, "options": {name: _pack_option(v) for name, v in options.items()}}


def _pack_option(value: Any) -> Any:
    if isinstance(value, Method):
        return _pack_method(value)
    if callable(value) and not isinstance(value, RobustNorm | HuberScale):
        return {"function": getattr(value, "__name__", "function")}
    return value


def _unpack_method(packed: dict[str, Any]) -> Method:
    if "own" in packed:
        return packed["own"]
    options = {name: _unpack_option(value) for name, value in packed["options"].items()}
    return methods.BY_NAME[packed["name"].lower()](**options)


def _unpack_option(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "function" not in value:
        return _unpack_method(value)

    def lost(*_: Any) -> float:
        raise ValueError(f"The function {value['function']} was not saved with the fit.")

    lost.__name__ = value["function"]
    return lost


def _pack_design(design: Design) -> dict[str, Any]:
    return {
        "formula": design.formula,
        "columns": {name: pack_values(column.array) for name, column in design.frame.items()},
        "index": pack_index(design.frame.index),
        "transforms": design.transforms,
        **pack_namespace(design.namespace),
    }


def _unpack_design(packed: dict[str, Any]) -> Design:
    columns = {name: pd.Series(unpack_values(values)) for name, values in packed["columns"].items()}
    index: Any = unpack_index(packed["index"])
    frame = pd.DataFrame(columns, pd.RangeIndex(len(index))).set_axis(index)
    return Design(packed["formula"], frame, unpack_namespace(packed), packed["transforms"])
