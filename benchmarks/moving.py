"""What every side that builds twins shares. It runs in all three environments."""

import pkgutil
from functools import partial
from types import SimpleNamespace

import numpy as np


def to_move(data):
    """Return the people outside the reference group: unseen ones, if the input has any."""
    people = getattr(data, "unseen", data.frame)
    return people[people[data.sensitive] != data.reference]


def each(data, side, coded=False, **options):
    """Run a side on every input in ``data.runs``, and return its twins for each.

    With ``coded``, labels are handed over as whole numbers, for a side that takes only numbers,
    and its answers are rounded to the nearest value that somebody showed, as ours are.
    """
    build = pkgutil.resolve_name(side)

    run = partial(_through_codes, build) if coded else lambda one, **given: build(one, **given)()
    return lambda: [run(one, **options) for one in data.runs]


def _through_codes(build, data, **options):
    labels = {
        name: np.unique(data.frame[name]) for name in data.frame.select_dtypes(exclude="number")
    }
    frames = {
        part: frame.assign(
            **{name: seen.searchsorted(frame[name]) for name, seen in labels.items()}
        )
        for part, frame in [("frame", data.frame), ("unseen", data.unseen)]
    }
    twins = build(SimpleNamespace(**vars(data) | frames), **options)()
    for name in data.moving:
        shown = np.unique(frames["frame"][name])
        twins[name] = shown[
            np.searchsorted((shown[1:] + shown[:-1]) / 2, twins[name].astype(float))
        ]
    return twins.assign(**{name: seen[twins[name].astype(int)] for name, seen in labels.items()})
