"""Classic data sets, as data frames."""

from importlib.resources import files

import pandas as pd

__all__ = ["SOURCES", "load"]

_RL = "Rousseeuw and Leroy (1987), Robust Regression and Outlier Detection"

#: What each data set holds, and where it was published.
SOURCES = {
    "stars": f"Log surface temperature and log light of 47 stars in Cygnus OB1. {_RL}, p. 27.",
    "phones": f"Calls from Belgium, in tens of millions, 1950 to 1973. {_RL}, p. 26.",
    "stackloss": "21 days of a plant that oxidises ammonia. Brownlee (1965), Statistical Theory "
    "and Methodology in Science and Engineering.",
    "salinity": "Salinity of Pamlico Sound, 28 fortnights. Ruppert and Carroll (1980), JASA 75.",
    "bushfire": "38 satellite pixels of a bushfire, in 5 bands. Maronna and Yohai (1995), JASA 90.",
    "hbk": "75 made-up rows: 10 bad leverage points, then 4 good ones. Hawkins, Bradu and Kass "
    "(1984), Technometrics 26.",
    "wagner_growth": "Employment growth in 21 regions around Hanover, over 3 periods. Hubert and "
    "Rousseeuw (1997), Journal of Statistical Planning and Inference 57.",
}


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a data set, indexed by the case numbers of its source.

    `SOURCES` lists the names, and the frame's `attrs["source"]` has its entry.

    >>> load("stars").shape
    (47, 2)
    """
    if name not in SOURCES:
        raise ValueError(f"There is no data set {name!r}. Choose from {', '.join(SOURCES)}.")
    with files(__name__).joinpath(f"{name}.csv").open(encoding="utf-8") as file:
        frame = pd.read_csv(file, index_col="case")
    frame.attrs["source"] = SOURCES[name]
    return frame
