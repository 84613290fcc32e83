"""How the stored files were written, each at a commit that had that format."""

import gzip
import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.genmod.families import Poisson

import sm_robust as smr
from sm_robust.storage import FORMAT

FORMULA = "y ~ center(x) + np.log(z) + g"


def dated():
    k = np.arange(60)
    frame = pd.DataFrame({"x": np.sin(k), "z": 1 + k % 7, "g": np.resize(list("abc"), 60)})
    frame["y"] = frame.x + np.cos(k * k) + 20 * (k < 4)
    frame.loc[9, "x"] = np.nan
    return frame.assign(w=1 + k % 2).set_axis(pd.date_range("2020", periods=60, name="day"))


def dated_fits():
    return {
        name: smr.rlm(FORMULA, dated(), method=name, var_weights="w").fit()
        for name in ("mm", "s", "m", "lts", "l1")
    }


def dated_facts(fit):
    names = ("params", "bse", "pvalues", "scale", "objective", "resid", "weights")
    values = {name: getattr(fit, name) for name in names} | {"predict": fit.predict(dated()[:5])}
    return {name: np.ravel(value).tolist() for name, value in values.items()}


def data():
    k = np.arange(90)
    frame = pd.DataFrame({"x": np.sin(k), "z": 1 + k % 7, "g": np.resize(list("abc"), 90)})
    frame["y"] = frame.x + np.cos(k * k) + 20 * (k % 30 == 4)
    frame["u"] = np.cos(k**3) + frame.x
    frame.loc[9, "x"] = np.nan
    return frame.assign(w=1 + k % 2, part=k // 29).set_axis([f"row{i}" for i in k])


def two_lines():
    k = np.arange(100)
    x, y = np.sin(k), np.cos(k * k)
    return pd.DataFrame(
        {"x": np.where(k < 30, 10 + x / 10, x), "y": np.where(k < 30, 15 + y / 10, y)}
    )


def unkind():
    """For each adaptation, data that call for it."""
    frame, k = data().reset_index(drop=True), np.arange(90)
    noise = np.cos(k * k)
    return {
        "spread": frame.assign(y=frame.y + 12 * noise * (frame.g == "c")),
        "ties": frame.assign(y=(frame.y + 5) * (k % 5 > 2)),
        "far rows": frame.assign(x=frame.x.mask(k % 11 == 0, 9999), y=frame.x / 5 + noise),
        "few rows": frame[10:20],
    }


def results():
    frame, methods = data(), smr.methods
    table = frame[["x", "u", "y"]]
    fit = smr.rlm("y ~ x + g", frame).fit()
    x, y = frame.dropna()[["x", "u"]], frame.dropna().y
    made = {
        f"covariance {name}": getattr(smr.covariance, name)(table)
        for name in ("hybrid", "mcd", "mve", "s", "mm")
    }
    made["covariance array"] = smr.covariance.mcd(table.to_numpy(), h=0.75)
    made["covariance exact"] = smr.covariance.mcd(table.assign(u=2 * table.x))
    made["groups"] = smr.fit_groups("y ~ x + np.log(z) + g", frame, "part", method=methods.MM())
    made["groups l1"] = smr.fit_groups(
        "y ~ center(x)", frame, ["g", "w"], method="l1", var_weights="z", cov_type="iid"
    )
    made["groups seen"] = smr.fit_groups("y ~ x", frame, "g", freq_weights="w")
    made["regressor"] = smr.sklearn.RobustRegressor(methods.MM(efficiency=0.9)).fit(x, y)
    made["regressor gm"] = smr.sklearn.RobustRegressor(methods.Mallows()).fit(x.to_numpy(), y)
    made["robust covariance"] = smr.sklearn.RobustCovariance("mcd").fit(table.dropna())
    made |= {
        f"fit {name}": smr.rlm("y ~ x + g", frame, method=name, freq_weights="w").fit()
        for name in methods.BY_NAME
    }
    made["fit rivals"] = smr.rlm("y ~ x", two_lines()).fit()
    made["fit clusters"] = fit.model.fit(cov_type="cluster", cov_kwds={"groups": frame.z})
    made["rival"] = made["fit rivals"].rivals[0]
    made["bootstrap"], made["influence"] = fit.bootstrap(20), fit.get_influence()
    made["test"], made["versus"] = made["fit boscovich"].symmetry_test(), fit.compare_ls()
    made["summary"], made["comparison"] = (
        fit.summary(),
        smr.compare_estimators(*smr.datasets.stigler()),
    )
    made["prediction"] = (
        smr.rlm("y ~ x", frame, method=methods.L1(0.8)).fit().get_prediction(frame[:3])
    )
    made["fit bare"] = smr.rlm("y ~ x + g", frame).fit()
    made["fit bare"].remove_data()
    made |= {f"adapted {kind}": smr.rlm("y ~ x + g", rows).fit() for kind, rows in unkind().items()}
    parts = pd.concat([rows.assign(part=k) for k, rows in enumerate(unkind().values())])
    made["groups adapted"] = smr.fit_groups("y ~ x + g", parts.reset_index(drop=True), "part")
    made["fit plain"] = smr.rlm(
        "y ~ x + g", unkind()["spread"], method=methods.MM(adapt=False)
    ).fit()
    made["fit refitted"] = smr.rlm("y ~ x + g", unkind()["spread"], method="s").fit()
    made["groups seen"].outliers()
    _ = made["covariance mcd"].distances, made["influence"].cooks_distance
    return made


def facts(name, result):
    """The figures that a user would read from a stored result."""
    frame = data().dropna()
    kind = name.split()[0]
    if kind == "covariance":
        names = ("location", "covariance", "raw_covariance", "distances", "support", "objective")
        values = [getattr(result, name) for name in (*names, "n_hits", "n_missing")]
    elif kind == "groups":
        values = [result.tidy(), result.scale, result.nobs, len(result.failures)]
        values += [result.outliers()[["resid", "weight"]], next(iter(result.values())).params]
    elif kind == "regressor":
        x = frame[["x", "u"]]
        values = [result.predict(x if name == kind else x.to_numpy()), result.result_.bse]
    elif kind == "robust":
        values = [result.mahalanobis(frame[["x", "u", "y"]]), result.result_.distances]
    elif kind == "adapted":
        assert name == f"adapted {', '.join(result.adaptations)}"
        values = [result.params, result.bse, result.scales, result.weights, result.objective]
        values += [result.get_prediction(frame).summary_frame(), result.outlier_table().pvalue]
        values += [result.get_influence().dfbeta, *(rival.params for rival in result.rivals)]
    elif kind == "fit":
        values = [result.params, result.bse, result.scale, result.objective, result.rsquared]
        values += [result.predict(frame), result.n_rejected]
        if name != "fit bare":
            values += [result.resid, result.weights, result.sresid]
            for extra in ("unique", "multiplier", "leverage_weights"):
                values += [getattr(result, extra)] if hasattr(result, extra) else []
            for rival in getattr(result, "rivals", ()):
                values += [rival.params, rival.objective, rival.rows, rival.rejected_rows]
    else:
        values = {
            "rival": lambda: [result.params, result.rows],
            "bootstrap": lambda: [result.bse, result.conf_int()],
            "influence": lambda: [result.hat_matrix_diag, result.dfbeta, result.cooks_distance[0]],
            "test": lambda: [result.pvalue],
            "versus": lambda: [result.table, result.test.pvalue],
            "summary": lambda: [len(result.as_html())],
            "comparison": lambda: [result.indices],
            "prediction": lambda: [result.summary_frame()],
        }[kind]()
    return [np.ravel(np.asarray(value, dtype=float)).tolist() for value in values]


def wide_table():
    table = np.cos(np.arange(600.0).reshape(20, 30) ** 2)
    table[3] += 5
    return pd.DataFrame(table).add_prefix("w")


def counts():
    return data().assign(y=lambda frame: np.exp(frame.y.clip(upper=5)).round())


# How each of the later kinds of result is made, and the figures that a user would read from it.
MORE = {
    "glm": (
        lambda: smr.glm("y ~ x + g", counts(), family=Poisson(), exposure="z").fit(),
        lambda fit: [fit.params, fit.bse, fit.weights, fit.predict(counts().dropna())],
    ),
    "pca": (
        lambda: smr.pca(wide_table(), 2, scale=True),
        lambda fit: [fit.loadings, fit.scores, fit.outliers(new=wide_table()).iloc[:, :3]],
    ),
    "mrcd": (
        lambda: smr.covariance.mrcd(wide_table()),
        lambda fit: [fit.covariance, fit.distances, fit.objective],
    ),
    "robust pca": (
        lambda: smr.sklearn.RobustPCA(2).fit(wide_table()),
        lambda fit: [fit.transform(wide_table())],
    ),
}


def write_more(folder):
    made = {name: (make(), read) for name, (make, read) in MORE.items()}
    stored = {
        name: (pickle.dumps(result), [np.asarray(value, float).tolist() for value in read(result)])
        for name, (result, read) in made.items()
    }
    (folder / f"format{FORMAT}-more.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, made = Path(sys.argv[1]), results()
    write_more(folder)
    stored = {name: pickle.dumps(result) for name, result in made.items()}
    (folder / f"format{FORMAT}-others.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored)))
    figures = {name: facts(name, result) for name, result in made.items()}
    (folder / f"format{FORMAT}-others.json.gz").write_bytes(
        gzip.compress(json.dumps(figures).encode())
    )
    fits = dated_fits()
    (folder / f"format{FORMAT}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(fits)))
    figures = {name: dated_facts(fit) for name, fit in fits.items()}
    (folder / f"format{FORMAT}.json").write_text(json.dumps(figures))
