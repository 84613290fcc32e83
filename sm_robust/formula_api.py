"""`smr.rlm`: the model for a formula, wherever its data are."""

from typing import Any

from sm_robust.inputs.formula import callers_environment
from sm_robust.regression.model import RLM


def rlm(formula: str, data: Any, *args: Any, **options: Any) -> Any:
    """Make a robust linear model from a formula, as `smf.rlm` does.

    `data` is a pandas, Polars or Dask frame. The options are those of `RLM.from_formula`.

    >>> import sm_robust as smr
    >>> fit = smr.rlm("light ~ temperature", smr.datasets.load("stars")).fit()
    >>> fit.outliers().index.tolist()
    [11, 20, 30, 34]
    """
    options["eval_env"] = callers_environment(options.get("eval_env"))
    if not hasattr(data, "npartitions"):
        return RLM.from_formula(formula, data, *args, **options)
    # Dask is an extra, and slow to import.
    from sm_robust.distributed.model import PartitionedRLM

    return PartitionedRLM(formula, data, *args, **options)
