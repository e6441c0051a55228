import math
import pickle
import sys

import pytest
import skops.io
from sklearn.preprocessing import FunctionTransformer

from fairtwin.files import load_model


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("source", ["own_rule:score", "own_rule.py:score"])
def test_a_model_in_the_current_folder(saved, source):
    saved("FACTOR = 2\ndef score(x):\n    return FACTOR * x\n", "own_rule.py")
    assert load_model(source)(4) == 8


def test_a_skops_file_needs_its_unusual_types_to_be_trusted():
    skops.io.dump(FunctionTransformer(math.sqrt), "model.skops")
    with pytest.raises(ValueError, match=r"set `trust` to math\.sqrt"):
        load_model("model.skops")
    assert load_model("model.skops", trust=["math.sqrt"]).func is math.sqrt


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("model.pkl", "is a pickle"),
        ("renamed.skops", "not a skops file"),
        ("math", "module:name"),
        ("math:sqr", "Did you mean 'sqrt'"),
        ("no_such_module:f", "Importing no_such_module failed"),
    ],
)
def test_mistakes_and_pickles_are_refused(saved, source, message):
    for name in ("model.pkl", "renamed.skops"):
        saved(pickle.dumps(1), name)
    with pytest.raises(ValueError, match=message):
        load_model(source)
