"""What saved grouped fits hold."""

from collections.abc import Sequence
from typing import Any

from sm_robust import storage
from sm_robust.groups.fitting import GroupFit, Task
from sm_robust.groups.source import Source
from sm_robust.inference.vcov import Vcov
from sm_robust.inputs.sample import Sample
from sm_robust.regression import storage as fits
from sm_robust.regression.fitting import Options

Parts = tuple[Task, Source, Sequence[Sample | str], Sequence[GroupFit | str]]


def packed(
    task: Task, source: Source, samples: Sequence[Any], outcomes: Sequence[GroupFit | str]
) -> dict[str, Any]:
    (method, vcov, use_t, by_default), seed = task.options, task.seed
    return {
        "format": storage.FORMAT, "method": fits.pack_method(method), "seed": seed,
        "cov_type": vcov.name, "cov_kwds": vcov.kwds, "use_t": use_t, "by_default": by_default,
        "formula": source.formula, "data": storage.pack_frame(source.data),
        "namespace": storage.pack_namespace(source.namespace), "weights": source.weights,
        "keys": storage.pack_index(source.keys), "order": source.order, "bounds": source.bounds,
        "by_method": source.method is not None,
        "samples": [s if isinstance(s, str) else fits.pack_sample(s) for s in samples],
        "outcomes": [
            o if isinstance(o, str) else o._asdict() | {"findings": fits.pack_findings(o.findings)}
            for o in outcomes
        ],
    }  # fmt: skip


def unpacked(state: dict[str, Any]) -> Parts:
    if storage.check_format(state) == 1:
        state = packed(*_from_format_1(state))
    vcov = Vcov(state["cov_type"], state["cov_kwds"])
    method = fits.unpack_method(state["method"])
    task = Task(Options(method, vcov, state["use_t"], state["by_default"]), state["seed"])
    source = Source(
        state["formula"], storage.unpack_frame(state["data"]),
        storage.unpack_namespace(state["namespace"]), state["weights"],
        storage.unpack_index(state["keys"]), state["order"], state["bounds"],
        method if state.get("by_method") else None,
    )  # fmt: skip
    samples = [s if isinstance(s, str) else fits.unpack_sample(s) for s in state["samples"]]
    outcomes = [
        o
        if isinstance(o, str)
        else GroupFit(**o | {"findings": fits.unpack_findings(o["findings"])})
        for o in state["outcomes"]
    ]
    return task, source, samples, outcomes


class _Format1Fit(tuple[Any, ...]):
    def __new__(cls, *values: Any) -> "_Format1Fit":
        return super().__new__(cls, values)


storage.stand_in("sm_robust.groups.fitting.Fit", successor=_Format1Fit)


def _from_format_1(state: dict[str, Any]) -> Parts:
    """It holds the objects themselves, with residuals in standard form and no notes."""
    task, source, reasons = vars(state["_task"]), state["_source"], iter(state["failures"])
    vars(source)["namespace"] = storage.unpack_namespace(source.namespace)
    vcov = Vcov(task["cov_type"], task["cov_kwds"])
    samples, outcomes = [], []
    for k in range(len(source.keys)):
        sample, fit = state["_fits"].get(k) or (next(reasons),) * 2
        if not isinstance(fit, str):
            params, bse, scale, converged, resid, weights = fit
            resid = sample.repeat(sample.y - sample.exog @ params) * (resid != 0)
            df = len(resid) - len(params)
            fit = GroupFit(params, bse, scale, converged, resid, weights, df, [], [], None)
        samples.append(sample)
        outcomes.append(fit)
    options = Options(task["method"], vcov, vcov.kind.use_t)
    return Task(options, task["seed"]), source, samples, outcomes
