"""What a saved fit holds, in the user's units, and what `remove_data` takes out of it."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from statsmodels.robust.norms import RobustNorm
from statsmodels.robust.scale import HuberScale

from sm_robust import exceptions, methods, storage
from sm_robust.core.design import known
from sm_robust.core.factors import Factor
from sm_robust.core.scales import End, Level, ScaleModel
from sm_robust.core.solution import (
    Adaptation,
    Details,
    Gap,
    LevelFit,
    ScaleScores,
    Scores,
    Solution,
)
from sm_robust.inference.vcov import BY_ROW
from sm_robust.inputs.design import FormulaDesign
from sm_robust.inputs.effects import Effect
from sm_robust.inputs.sample import Sample
from sm_robust.methods import Method
from sm_robust.regression.fitting import Finding
from sm_robust.storage import check_format, pack_index, unpack_index

if TYPE_CHECKING:
    from sm_robust.regression.model import RLM
    from sm_robust.regression.results import RLMResults

# These names are the format, with those of `Details` and of each method's options.
_SAMPLE_FACTS = (
    "y", "exog", "y_name", "names", "weights", "n_given", "positions", "n_missing", "n_zero_weight",
)  # fmt: skip
_MODEL_FACTS = ("k_constant", "nobs", "df_model", "df_resid")
_RESULT_FACTS = (
    "objective", "converged", "exact_fit", "n_rejected", "aliased", "cov", "cov_type", "cov_kwds",
    "use_t", "cov_params_default", "bse", "normalized_cov_params", "fit_history", "fit_options",
    "cov_root", "rsquared", "notes", "counts_scale", "effect_values", "n_clusters", "jackknifed",
)  # fmt: skip


def pack_sample(sample: Sample) -> dict[str, Any]:
    state = {name: getattr(sample, name) for name in _SAMPLE_FACTS}
    effects = [(own.name, own.term, pack_index(own.levels), own.codes) for own in sample.effects]
    state |= {"effects": effects, "absorbs": sample.absorbs, "repeats": sample.repeats}
    return state | {
        "index": pack_index(sample.index),
        "factors": [(*factor,) for factor in sample.factors],
    }


def unpack_sample(state: dict[str, Any]) -> Sample:
    """Format 1 has no factors, so they are guessed as for arrays."""
    factors = tuple(Factor(*factor) for factor in state.get("factors", ()))
    facts = {name: state[name] for name in _SAMPLE_FACTS}
    facts |= {name: state[name] for name in ("absorbs", "repeats") if name in state}
    effects = tuple(
        Effect(name, term, unpack_index(levels), codes)
        for name, term, levels, codes in state.get("effects", ())
    )
    return Sample(**facts, index=unpack_index(state["index"]), factors=factors, effects=effects)


def pack_findings(findings: list[Finding]) -> list[tuple[str, str]]:
    return [(finding.category.__name__, finding.message) for finding in findings]


def unpack_findings(packed: list[tuple[str, str]]) -> list[Finding]:
    return [Finding(getattr(exceptions, name), text) for name, text in packed]


def _pack_details(details: Details) -> dict[str, Any]:
    packed = details._asdict()
    packed |= {name: [*map(tuple, packed[name])] for name in ("adaptations", "gaps")}
    if model := details.scale_model:
        packed["scale_model"] = [*map(tuple, model.levels)], [*map(tuple, model.ends)], *model[2:]
    return packed


def _unpack_details(packed: dict[str, Any]) -> Details:
    details = Details(**{name: packed[name] for name in Details._fields if name in packed})
    if model := details.scale_model:
        levels, ends = tuple(map(Level._make, model[0])), tuple(map(End._make, model[1]))
        model = ScaleModel(levels, ends, *model[2:])
    adaptations, gaps = map(Adaptation._make, details.adaptations), map(Gap._make, details.gaps)
    return details._replace(adaptations=(*adaptations,), gaps=(*gaps,), scale_model=model)


def model_state(model: "RLM") -> dict[str, Any]:
    sample, design = model.sample, model.design
    return {
        "format": storage.FORMAT,
        "sample": pack_sample(sample),
        "given_index": None if sample.positions is None else pack_index(model.given_index),
        "design": design and _pack_design(design),
        "method": pack_method(model.method),
        "const_idx": model.data.const_idx,
        **{name: getattr(model, name) for name in _MODEL_FACTS},
    }


def restore_model(model: "RLM", state: dict[str, Any]) -> None:
    check_format(state)
    sample, design = (
        unpack_sample(state["sample"]),
        state["design"] and _unpack_design(state["design"]),
    )
    given_index = sample.index if sample.positions is None else unpack_index(state["given_index"])
    model._attach(sample, design, unpack_method(state["method"]), given_index)
    model.__dict__.update({name: state[name] for name in _MODEL_FACTS})
    model.data.const_idx, model.data.k_constant = state["const_idx"], state["k_constant"]
    if len(sample.y) == 0:
        model.endog = model.exog = model.data.endog = model.data.exog = None


def results_state(fit: "RLMResults") -> dict[str, Any]:
    state = {name: getattr(fit, name) for name in ("model", "params", "scale", *_RESULT_FACTS)}
    state |= {
        "format": storage.FORMAT,
        "cov_kwds": {name: value for name, value in fit.cov_kwds.items() if not callable(value)},
        "method": pack_method(fit.method),
        "details": _pack_details(fit.details),
        "df_resid_inference": getattr(fit, "df_resid_inference", None),
        "findings": pack_findings(fit.findings),
    }
    if fit.model.exog is None:
        return state | {"weights": None, "resid": None, "solution": None}
    problem, _, solution = fit.fit
    scores = solution.scores(problem)
    packed: dict[str, Any] = {"weights": scores.weights, "psi": scores.psi, "slope": scores.slope}
    packed["start"] = None if solution.start is None else problem.params(solution.start)
    packed["rivals"] = [problem.params(beta) for beta in solution.rivals]
    packed["shrink"] = solution.shrink and solution.shrink(problem)
    packed["scale_scores"] = solution.scale_scores and tuple(solution.scale_scores(problem))
    return state | {"weights": fit.weights, "resid": fit.resid, "solution": packed}


def restore_results(fit: "RLMResults", state: dict[str, Any]) -> None:
    method, details = unpack_method(state["method"]), _unpack_details(state["details"])
    if check_format(state) == 1:
        state |= {"notes": method.notes(details), "counts_scale": False}
        if packed := state["solution"]:
            others = packed.pop("other_params")
            packed["start"] = others.get("S", others.get("raw", others.get("start")))
            packed["rivals"] = [params for name, params in others.items() if "rival" in name]
    state = {"effect_values": [], "n_clusters": None, "jackknifed": False} | state
    fit._begin(state["model"], state["params"], state["scale"])
    for name in ("weights", "resid", *_RESULT_FACTS):
        setattr(fit, name, state[name])
    fit.method, fit.details = method, details
    fit.findings, fit._stored_solution = unpack_findings(state["findings"]), state["solution"]
    if state["df_resid_inference"] is not None:
        fit.df_resid_inference = state["df_resid_inference"]
    if fit.weights is None:
        fit.remove_data()
    elif fit.model.exog is not None:
        fit.model.weights = fit.precisions


def restored_solution(fit: "RLMResults") -> Solution:
    """The solution of a loaded fit, in whatever standard form this release uses."""
    problem, stored = fit.model.problem, fit._stored_solution
    resid, scale = problem.standard_resid(fit.sample.repeat(fit.resid)), fit.scale / problem.y_unit
    start = None if stored["start"] is None else problem.beta(stored["start"])
    # Format 1 lacks the scale's scores, which an S-fit gives again.
    scale_scores = None if start is None else fit.method.scale_scores(problem, start, scale)
    if stored.get("scale_scores"):
        scale_scores = known(ScaleScores(*stored["scale_scores"]))
    shrink, levels = stored.get("shrink"), None
    if problem.absorbed:
        levels = LevelFit.of(
            problem, np.zeros(0), stored["weights"] * (1.0 if shrink is None else shrink**2)
        )
    return Solution(
        problem.beta(fit.params), scale, fit.objective / problem.y_unit**fit.method.objective_power,
        known(Scores(resid, stored["weights"], stored["psi"], stored["slope"])),
        fit.converged, fit.fit_history["iteration"], fit.details,
        start, tuple(map(problem.beta, stored["rivals"])),
        scale_scores, None if shrink is None else known(shrink), levels,
    )  # fmt: skip


def remove_rows(fit: "RLMResults") -> None:
    """Leave the fit and its model with what prediction and the summary need."""
    for name in ("solution", "_tests", "_leverage"):
        fit.__dict__.pop(name, None)
    fit.__dict__.update(
        weights=None, resid=None, sresid=None, fittedvalues=None, _stored_solution=None
    )
    fit.cov_kwds = {name: value for name, value in fit.cov_kwds.items() if name not in BY_ROW}
    fit.details = fit.details._replace(leverage_weights=None)
    by_row = {name: np.empty(0) for name in fit.method.options_by_row()}
    fit.method = fit.model.method = dataclasses.replace(fit.method, **by_row)
    remove_model_rows(fit.model)


def remove_model_rows(model: "RLM") -> None:
    sample, design = model.sample, model.design
    model.__dict__.pop("problem", None)
    model.__dict__.update(
        given_index=None,
        given_data=None,
        weights=None,
        var_weights=None,
        freq_weights=None,
        sampling_weights=None,
        endog=None,
        exog=None,
    )
    model.sample = dataclasses.replace(
        sample, y=np.empty(0), exog=np.empty((0, len(sample.names))), positions=None,
        weights={name: np.empty(0) for name in sample.weights},
        effects=tuple(effect._replace(codes=np.empty(0, np.intp)) for effect in sample.effects),
        index=None if sample.index is None else pd.RangeIndex(0), factors=(),
    )  # fmt: skip
    # Splines learn from the rows each time that they are loaded.
    if design and design.terms_for(sample.names) and not any(e.passes for e in design.expressions):
        bare = dataclasses.replace(design, frame=design.frame.iloc[:0].copy())
        if bare.terms_for(sample.names) is not None:
            model.design, model.data.frame = bare, bare.frame


def pack_method(method: Method) -> dict[str, Any]:
    """A method by name and options. Of a function, only the name is kept."""
    options = {field.name: getattr(method, field.name) for field in dataclasses.fields(method)}
    if type(method) not in methods.BY_NAME.values():
        return {"own": method}
    return {"name": method.name, "options": {name: _pack_option(v) for name, v in options.items()}}


def _pack_option(value: Any) -> Any:
    if isinstance(value, Method):
        return pack_method(value)
    if callable(value) and not isinstance(value, RobustNorm | HuberScale):
        return {"function": getattr(value, "__name__", "function")}
    return value


def unpack_method(packed: dict[str, Any]) -> Method:
    if "own" in packed:
        return packed["own"]
    options = {name: _unpack_option(value) for name, value in packed["options"].items()}
    method = object.__new__(methods.BY_NAME[packed["name"].lower()])
    method.__setstate__(options)
    return method


def _unpack_option(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "function" not in value:
        return unpack_method(value)

    def lost(*_: Any) -> float:
        raise ValueError(f"The function {value['function']} was not saved with the fit.")

    lost.__name__ = value["function"]
    return lost


def _pack_design(design: FormulaDesign) -> dict[str, Any]:
    levels = {
        code: pack_index(pd.Index(own, tupleize_cols=False)) for code, own in design.levels.items()
    }
    state = {
        "formula": design.formula,
        "transforms": design.transforms,
        "levels": levels,
        "absorbed": design.absorbed,
    }
    return state | storage.pack_frame(design.frame) | storage.pack_namespace(design.namespace)


def _unpack_design(packed: dict[str, Any]) -> FormulaDesign:
    frame, namespace = storage.unpack_frame(packed), storage.unpack_namespace(packed)
    # Format 1 has no levels. Its frame shows them.
    levels = {code: unpack_index(own).tolist() for code, own in packed.get("levels", {}).items()}  # type: ignore[union-attr]
    return FormulaDesign(
        packed["formula"],
        frame,
        namespace,
        packed["transforms"],
        levels,
        packed.get("absorbed", []),
    )
