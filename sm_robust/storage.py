"""What every stored result shares: plain values, under a format number.

A pickle names only public classes, NumPy's arrays and the user's own classes. Every later
release must open it, so a change to what is stored needs a new number and a migration.
"""

import contextlib
import importlib
import pickle
import sys
import types
from typing import Any

import numpy as np
import pandas as pd

FORMAT = 2


def check_format(state: dict[str, Any]) -> int:
    """The number of a state's format. In format 1, only fits and models have one."""
    if (number := state.get("format", 1)) > FORMAT:
        raise ValueError("This was saved by a later release of sm_robust. Upgrade to open it.")
    return number


def stand_in(*paths: str, successor: type = types.SimpleNamespace) -> None:
    """Let pickles of format 1 find internal classes that are gone, by default as namespaces."""
    for path in paths:
        module, _, name = path.rpartition(".")
        holder = sys.modules.setdefault(module, types.ModuleType(module))
        setattr(holder, name, successor)


def pack_namespace(namespace: dict[str, Any]) -> dict[str, Any]:
    modules, values = {}, {}
    for name, value in namespace.items():
        if isinstance(value, types.ModuleType):
            modules[name] = value.__name__
            continue
        # Pickled apart, so that one that is lost costs prediction and not the whole fit.
        with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
            values[name] = pickle.dumps(value)
    return {"modules": modules, "values": values}


def unpack_namespace(packed: dict[str, Any]) -> dict[str, Any]:
    namespace = {}
    for load, kind in ((importlib.import_module, "modules"), (pickle.loads, "values")):
        for name, value in packed[kind].items():
            with contextlib.suppress(ImportError, AttributeError):
                namespace[name] = load(value)
    return namespace


def pack_values(values: Any) -> dict[str, Any]:
    """A pandas array as NumPy arrays, because pandas' own pickles do not last."""
    if isinstance(values, pd.Categorical):
        levels = pack_values(values.categories.array)
        return {"codes": values.codes, "levels": levels, "ordered": values.ordered}
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return {"values": np.asarray(values.tz_convert(None)), "zone": str(values.tz)}
    if values.dtype in ("Int64", "boolean"):
        return {"values": values.to_numpy(object, na_value=None), "dtype": str(values.dtype)}
    if isinstance(values.dtype, pd.IntervalDtype):
        ends = [pack_values(side.array) for side in (values.left, values.right)]
        return {"ends": ends, "closed": values.closed}
    if isinstance(values.dtype, pd.PeriodDtype):
        return {"values": np.asarray(values.astype(str), dtype=object), "dtype": str(values.dtype)}
    return {"values": np.asarray(values), "dtype": str(getattr(values.dtype, "name", "object"))}


def unpack_values(packed: dict[str, Any]) -> pd.Index:
    if "codes" in packed:
        levels = unpack_values(packed["levels"])
        return pd.Index(pd.Categorical.from_codes(packed["codes"], levels, packed["ordered"]))
    if "ends" in packed:
        return pd.IntervalIndex.from_arrays(*map(unpack_values, packed["ends"]), packed["closed"])
    if "zone" in packed:
        return pd.DatetimeIndex(packed["values"], tz="UTC").tz_convert(packed["zone"])
    return pd.Index(packed["values"], dtype=packed["dtype"], tupleize_cols=False)


def pack_index(index: pd.Index | None) -> dict[str, Any] | None:
    if index is None:
        return None
    levels = [pack_values(index.get_level_values(k).array) for k in range(index.nlevels)]
    return {"levels": levels, "names": list(index.names)}


def unpack_index(packed: dict[str, Any] | None) -> pd.Index | None:
    if packed is None:
        return None
    levels = [unpack_values(level) for level in packed["levels"]]
    if len(levels) == 1:
        return levels[0].rename(packed["names"][0])
    return pd.MultiIndex.from_arrays(levels, names=packed["names"])


def pack_frame(frame: pd.DataFrame) -> dict[str, Any]:
    columns = {name: pack_values(column.array) for name, column in frame.items()}
    return {"columns": columns, "index": pack_index(frame.index)}


def unpack_frame(packed: dict[str, Any]) -> pd.DataFrame:
    columns = {name: pd.Series(unpack_values(part)) for name, part in packed["columns"].items()}
    index: Any = unpack_index(packed["index"])
    return pd.DataFrame(columns, pd.RangeIndex(len(index))).set_axis(index)
