"""What a saved fit holds: plain values in the user's units, under a format number.

A pickle of a fit names only `sm_robust.RLM`, `sm_robust.RLMResults`, statsmodels'
wrapper, norms and scales, NumPy's arrays and the user's own classes. Every later release
must open it, so a change to these dictionaries needs a new number and a migration.
"""

import contextlib
import dataclasses
import importlib
import pickle
import types
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.robust.norms import RobustNorm
from statsmodels.robust.scale import HuberScale

from sm_robust import exceptions, methods
from sm_robust.findings import Finding
from sm_robust.inputs.formula import Design
from sm_robust.inputs.sample import Sample
from sm_robust.methods import Method, Solution

FORMAT = 1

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
        "sample": vars(sample) | {"index": _pack_index(sample.index)},
        "given_index": None if sample.positions is None else _pack_index(model.given_index),
        "design": design and _pack_design(design),
        "method": _pack_method(model.method),
        "const_idx": model.data.const_idx,
        **{name: getattr(model, name) for name in _MODEL_FACTS},
    }


def restore_model(model: Any, state: dict[str, Any]) -> None:
    _check_format(state)
    sample = Sample(**state["sample"] | {"index": _unpack_index(state["sample"]["index"])})
    design = state["design"] and _unpack_design(state["design"])
    given_index = sample.index if sample.positions is None else _unpack_index(state["given_index"])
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
    _check_format(state)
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


def _check_format(state: dict[str, Any]) -> None:
    if state["format"] > FORMAT:
        raise ValueError("This fit was saved by a later release of sm_robust. Upgrade to open it.")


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


def pack_namespace(namespace: dict[str, Any]) -> dict[str, Any]:
    modules, values = {}, {}
    for name, value in namespace.items():
        if isinstance(value, types.ModuleType):
            modules[name] = value.__name__
            continue
        # Pickled apart, so that one that is lost costs prediction and not the whole fit.
        with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
            values[name] = pickle.dumps(value)
    return {"modules": modules, "values": values}


def unpack_namespace(packed: dict[str, Any]) -> dict[str, Any]:
    namespace = {}
    for load, kind in ((importlib.import_module, "modules"), (pickle.loads, "values")):
        for name, value in packed[kind].items():
            with contextlib.suppress(ImportError, AttributeError):
                namespace[name] = load(value)
    return namespace


def _pack_design(design: Design) -> dict[str, Any]:
    return {
        "formula": design.formula,
        "columns": {name: _pack_values(column.array) for name, column in design.frame.items()},
        "index": _pack_index(design.frame.index),
        "transforms": design.transforms,
        **pack_namespace(design.namespace),
    }


def _unpack_design(packed: dict[str, Any]) -> Design:
    columns = {
        name: pd.Series(_unpack_values(values)) for name, values in packed["columns"].items()
    }
    index: Any = _unpack_index(packed["index"])
    frame = pd.DataFrame(columns, pd.RangeIndex(len(index))).set_axis(index)
    return Design(packed["formula"], frame, unpack_namespace(packed), packed["transforms"])


def _pack_values(values: Any) -> dict[str, Any]:
    """A pandas array as NumPy arrays, because pandas' own pickles do not last."""
    if isinstance(values, pd.Categorical):
        levels = _pack_values(values.categories.array)
        return {"codes": values.codes, "levels": levels, "ordered": values.ordered}
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return {"values": np.asarray(values.tz_convert(None)), "zone": str(values.tz)}
    if isinstance(values.dtype, pd.PeriodDtype):
        return {"values": np.asarray(values.astype(str), dtype=object), "dtype": str(values.dtype)}
    return {"values": np.asarray(values), "dtype": str(getattr(values.dtype, "name", "object"))}


def _unpack_values(packed: dict[str, Any]) -> pd.Index:
    if "codes" in packed:
        levels = _unpack_values(packed["levels"])
        return pd.Index(pd.Categorical.from_codes(packed["codes"], levels, packed["ordered"]))
    if "zone" in packed:
        return pd.DatetimeIndex(packed["values"], tz="UTC").tz_convert(packed["zone"])
    return pd.Index(packed["values"], dtype=packed["dtype"], tupleize_cols=False)


def _pack_index(index: pd.Index | None) -> dict[str, Any] | None:
    if index is None:
        return None
    levels = [_pack_values(index.get_level_values(k).array) for k in range(index.nlevels)]
    return {"levels": levels, "names": list(index.names)}


def _unpack_index(packed: dict[str, Any] | None) -> pd.Index | None:
    if packed is None:
        return None
    levels = [_unpack_values(level) for level in packed["levels"]]
    if len(levels) == 1:
        return levels[0].rename(packed["names"][0])
    return pd.MultiIndex.from_arrays(levels, names=packed["names"])
