"""Classic data sets, as data frames."""

from importlib.resources import files

import numpy as np
import pandas as pd

__all__ = ["SOURCES", "load", "stigler"]

_RL = "Rousseeuw and Leroy (1987), Robust Regression and Outlier Detection"

#: What each data set holds, and where it was published.
SOURCES = {
    "stars": f"Log surface temperature and log light of 47 stars in Cygnus OB1. {_RL}, p. 27.",
    "phones": f"Calls from Belgium, in tens of millions, 1950 to 1973. {_RL}, p. 26.",
    "stackloss": "21 days of a plant that oxidises ammonia. Brownlee (1965), Statistical Theory "
    "and Methodology in Science and Engineering.",
    "salinity": "Salinity of Pamlico Sound, 28 fortnights. Ruppert and Carroll (1980), JASA 75.",
    "bushfire": "38 satellite pixels of a bushfire, in 5 bands. Maronna and Yohai (1995), JASA 90.",
    "gesell": "Age at the first word, in months, and later Gesell score of 21 children. Mickey, "
    "Dunn and Clark (1967), Computers and Biomedical Research 1.",
    "arcs": "Boscovich's five arcs of the meridian, in toises per degree less 56,700. Koenker "
    "(2005), Quantile Regression.",
    "newcomb": "Passage times of light, in ns less 24,800, as Stigler's (1977) sets 9 to 11. "
    "Newcomb (1891), Astronomical Papers 2.",
    "michelson": "Speeds of light in air, in km/s less 299,000, as Stigler's (1977) sets 12 to "
    "17. Michelson (1882, 1891), Astronomical Papers 1 and 2.",
    "cavendish": "Densities of the earth, as Stigler's (1977) sets 18 to 20. Cavendish (1798), "
    "Philosophical Transactions of the Royal Society 88.",
    "hbk": "75 made-up rows: 10 bad leverage points, then 4 good ones. Hawkins, Bradu and Kass "
    "(1984), Technometrics 26.",
    "wagner_growth": "Employment growth in 21 regions around Hanover, over 3 periods. Hubert and "
    "Rousseeuw (1997), Journal of Statistical Planning and Inference 57.",
}


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a data set, indexed by the case numbers of its source.

    `SOURCES` lists the names, and the frame's `attrs["source"]` has its entry.

    Parameters
    ----------
    name
        A key of `SOURCES`.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> load("stars").shape
    (47, 2)
    """
    if name not in SOURCES:
        raise ValueError(f"There is no data set {name!r}. Choose from {', '.join(SOURCES)}.")
    with files(__name__).joinpath(f"{name}.csv").open(encoding="utf-8") as file:
        frame = pd.read_csv(file, index_col="case")
    frame.attrs["source"] = SOURCES[name]
    return frame


def stigler(large: bool = False) -> tuple[dict[int, np.ndarray], dict[int, float]]:
    """Stigler's sets 9 to 20 by number, and their true values, for `compare_estimators`.

    `large` gives his pooled sets 23 and 24 instead. Short's sets are not bundled.

    Parameters
    ----------
    large
        Whether to give the pooled sets.

    Returns
    -------
    tuple
        The samples and their true values, each by the set's number.

    Examples
    --------
    >>> samples, truths = stigler()
    >>> len(samples[9]), truths[9]
    (20, 33.02)
    """
    data = pd.concat([load(name) for name in ("newcomb", "michelson", "cavendish")])
    numbers = data["set"]
    if large:
        numbers = numbers.map(dict.fromkeys(range(9, 12), 23) | dict.fromkeys(range(12, 17), 24))
    groups = {int(number): rows for number, rows in data.groupby(numbers.to_numpy())}
    samples = {number: rows["value"].to_numpy() for number, rows in groups.items()}
    return samples, {number: float(rows["true_value"].iloc[0]) for number, rows in groups.items()}
