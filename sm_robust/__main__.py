"""`python -m sm_robust`: a demonstration, or with `compile` every kernel ahead of use."""

import argparse

import pandas as pd
import statsmodels.formula.api as smf

import sm_robust as smr
from sm_robust.warm_up import compile_all


def demonstrate() -> None:
    stars, formula = smr.datasets.load("stars"), "light ~ temperature"
    fit, ols = smr.rlm(formula, stars).fit(), smf.ols(formula, stars).fit()
    both = {"MM": fit.params, "MM std err": fit.bse, "LS": ols.params, "LS std err": ols.bse}
    rejected = stars.index[fit.weights == 0]
    print(fit.summary())
    print(f"\nBeside least squares:\n{pd.DataFrame(both).round(3)}")
    print(f"\nRejected rows: {', '.join(map(str, rejected))}")
    print("These are red giants. They turn the least-squares slope negative.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sm_robust", description=__doc__)
    parser.add_argument("command", nargs="?", choices=["compile"])
    (compile_all if parser.parse_args().command else demonstrate)()


if __name__ == "__main__":
    main()
