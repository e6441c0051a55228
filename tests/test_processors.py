"""Another processor rounds sums differently, and must still give the same twins and scores."""

import os
import platform
import subprocess
import sys

import pandas as pd
import pytest

#: Makes numpy and OpenBLAS run the code that they keep for a processor of 2008.
OLD_PROCESSOR = {
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
}
SCRIPT = """
import sys
import pandas as pd
from fairtwin import FairAdapt, OptimalTransport, SequentialTransport
from fairtwin.conditionals import Forest
from fairtwin.datasets import load_adult, make_population
from fairtwin.mitigation import AdversarialDebiasing, FairRepresentation

twins = {}
for name in ("categories", "multimodal", "debts"):
    people = make_population(name, 2000)
    roles = {"graph": people.graph, "sensitive": "s", "reference": 1}
    twins[name] = SequentialTransport(**roles).fit_transform(people.frame)
twins["forest"] = FairAdapt(**roles, conditional=Forest(n_estimators=5)).fit_transform(people.frame)
adult = load_adult(rows=range(3000)).X
twins["transport"] = OptimalTransport(sensitive="sex", reference="Male").fit_transform(adult)
adult = load_adult(rows=range(2000))
for model in (FairRepresentation(), AdversarialDebiasing(n_steps=400)):
    model.set_params(sensitive="sex")
    twins[type(model).__name__] = pd.DataFrame(model.fit(adult.X, adult.y).predict_proba(adult.X))
pd.to_pickle(twins, sys.argv[1])
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="The settings are for x86 processors.")
def test_results_are_the_same_on_another_processor(tmp_path):
    usual = {name: value for name, value in os.environ.items() if name not in OLD_PROCESSOR}
    for name, settings in {"new": {}, "old": OLD_PROCESSOR}.items():
        subprocess.run(
            [sys.executable, "-c", SCRIPT, tmp_path / name], env=usual | settings, check=True
        )
    new, old = (pd.read_pickle(tmp_path / name) for name in ("new", "old"))
    for name, twins in new.items():
        pd.testing.assert_frame_equal(old[name], twins, rtol=1e-9, obj=name)
