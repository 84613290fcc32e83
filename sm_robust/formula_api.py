"""`smr.rlm`: the model for a formula, wherever its data are."""

from typing import Any

from sm_robust.inputs.formula import callers_environment
from sm_robust.regression.model import RLM


def rlm(formula: str, data: Any, *args: Any, **options: Any) -> Any:
    """Make a robust linear model from a formula, as `smf.rlm` does.

    The default is the MM-estimate of Yohai (1987). In R: `robustbase::lmrob`.

    Parameters
    ----------
    formula
        A patsy formula, such as "y ~ x + C(g)".
    data
        A pandas, Polars or Dask frame.
    args, options
        Those of `RLM.from_formula`, such as `method` and `var_weights`.

    Returns
    -------
    RLM
        Call its `fit`.

    Examples
    --------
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
