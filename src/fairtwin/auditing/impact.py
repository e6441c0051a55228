"""Each group's rate of welcome decisions as a share of another's: the impact ratio."""

import numpy as np
import pandas as pd

#: The ratio below which the four-fifths rule of thumb sees adverse impact.
FOUR_FIFTHS = 0.8


def impact_ratios(rates: pd.DataFrame, reference: str, welcome: bool) -> pd.DataFrame:
    """Divide each group's rate by the reference group's, with limits.

    ``rates`` holds the rates of positive decisions with their limits. Those are combined on the log
    scale, by the method of variance estimates recovery. ``to_highest`` divides by the highest rate
    of any group that is not too small.
    """
    rate, low, high = (rates[name].astype(float) for name in ("estimate", "low", "high"))
    if not welcome:
        rate, low, high = 1 - rate, 1 - high, 1 - low
    base, base_low, base_high = (each.get(reference, np.nan) for each in (rate, low, high))
    with np.errstate(all="ignore"):
        ratio = rate / (base or np.nan)
        down = np.hypot(np.log(rate / low), np.log(np.divide(base_high, base)))
        up = np.hypot(np.log(high / rate), np.log(np.divide(base, base_low)))
        table = pd.DataFrame({"rate": rate, "estimate": ratio})
        table["low"] = (ratio / np.exp(down)).mask(ratio == 0, 0.0)
        table["high"] = (ratio * np.exp(up)).mask(ratio == 0, high / base_low)
    table.loc[table.index == reference, ["low", "high"]] = np.nan
    solid = rate[~rates["too_small"]]
    table["to_highest"] = rate / ((solid if len(solid) else rate).max() or np.nan)
    return table.assign(too_small=rates["too_small"])
