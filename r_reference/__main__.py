"""`python -m r_reference`: every method on R's example data, in one table."""

import sys
import warnings
from collections.abc import Iterator

import pandas as pd

import sm_robust as smr
from r_reference import AGREES, BETTER, Report, RUnavailableError, check, examples, versions

MARKS = {AGREES: "agrees", BETTER: "better"}


def reports() -> Iterator[tuple[str, str, Report]]:
    for name in examples.REGRESSIONS:
        y, x = examples.regression(name)
        for method in smr.methods.BY_NAME:
            yield name, method, check(smr.RLM(y, x, method=method).fit())


def main() -> int:
    print(versions())
    marks: dict[str, dict[str, str]] = {}
    failures = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", smr.exceptions.ModelWarning)
        for name, method, report in reports():
            marks.setdefault(name, {})[method] = MARKS.get(report.verdict, "DIFFERS")
            if not report.ok:
                failures.append(f"\n{name}: {report}")
    print(pd.DataFrame.from_dict(marks, orient="index").fillna("").to_string(), *failures, sep="\n")
    print(f"\n{sum(map(len, marks.values()))} checks, {len(failures)} differ. better: {BETTER}.")
    return int(bool(failures))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RUnavailableError as error:
        sys.exit(str(error))
