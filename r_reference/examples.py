"""The example data of robustbase and MASS, read from R."""

import pandas as pd

from r_reference import session

#: Each data set's package and the formula of its regression example.
REGRESSIONS = {
    name: (package, formula)
    for package, examples in {
        "robustbase": {
            "aircraft": "Y ~ .", "airmay": "Y ~ .", "alcohol": "logSolubility ~ .",
            "Animals2": "log(brain) ~ log(body)", "biomassTill": "Biomass ~ Tillage * DVS",
            "cloud": "CloudPoint ~ .", "coleman": "Y ~ .", "delivery": "delTime ~ .",
            "education": "Y ~ Region + X1 + X2 + X3", "exAM": "y ~ x", "hbk": "Y ~ .",
            "heart": "clength ~ .", "kootenay": "Newgate ~ Libby", "lactic": "Y ~ .",
            "NOxEmissions": "LNOx ~ LNOxEm + sqrtWS", "pension": "Reserves ~ .",
            "phosphor": "plant ~ .", "pilot": "Y ~ .", "pulpfiber": "Y1 ~ X1 + X2 + X3 + X4",
            "salinity": "Y ~ .", "SiegelsEx": "y ~ x", "starsCYG": "log.light ~ log.Te",
            "steamUse": "Steam ~ .", "telef": "Calls ~ Year", "toxicity": "toxicity ~ .",
            "wagnerGrowth": "y ~ .", "wood": "y ~ .",
        },
        "MASS": {
            "cats": "Hwt ~ Bwt + Sex", "hills": "time ~ dist + climb", "phones": "calls ~ year",
            "whiteside": "Gas ~ Insul * Temp",
        },
        "datasets": {"stackloss": "stack.loss ~ ."},
    }.items()
    for name, formula in examples.items()
}  # fmt: skip


def regression(name: str) -> tuple[pd.Series, pd.DataFrame]:
    """The response and the design matrix of an example."""
    package, formula = REGRESSIONS[name]
    data = session.call("example_design", package=package, name=name, formula=formula)
    return pd.Series(data["y"], name="y"), pd.DataFrame(data["x"], columns=data["names"])


#: The columns of each robustbase data set that its covariance example uses.
COVARIANCES = {
    "aircraft": 4, "bushfire": 5, "coleman": 5, "delivery": 2, "hbk": 3, "heart": 2, "milk": 8,
    "phosphor": 2, "pulpfiber": 8, "radarImage": 5, "salinity": 3, "starsCYG": 2,
    "toxicity": 10, "wood": 5,
}  # fmt: skip


def variables(name: str) -> pd.DataFrame:
    """The variables of a covariance example."""
    data = session.call("example_variables", package="robustbase", name=name)
    return pd.DataFrame(data["x"], columns=data["names"]).iloc[:, : COVARIANCES[name]]
