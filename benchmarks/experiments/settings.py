"""Our interventions at the settings of *Machine Learning Bias Mitigation*, with no tuning."""

import warnings
from functools import partial

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.case import Experiment
from fairtwin import chapter
from fairtwin import mitigation as mit
from fairtwin.datasets import load_published
from fairtwin.replication import published_network, published_pipeline, published_study

SEED = 0
ROWS = load_published("interventions").query("after < before")  # Where the method helped.
#: The source's A_z. In aif360 it weights a mean over five prototypes, and our strength a sum.
PARITY_WEIGHTS = {("adult", "race"): 100, ("recruiting", "race"): 1500}


def as_published(row, study):
    """Make the intervention of one published row."""
    match row.intervention:
        case "unawareness":
            return mit.Unawareness(published_network(SEED))
        case "feldman":
            return mit.FeatureRepair(published_network(SEED), strength=1)
        case "kamiran_calders_reweighing":
            return mit.Reweighing(published_pipeline(LogisticRegression(max_iter=1000)))
        case "zemel":
            return mit.FairRepresentation(strength=PARITY_WEIGHTS[row.dataset, row.attribute] / 5)
        case "kamishima":
            return mit.PrejudiceRemover(strength=10 if row.dataset == "adult" else 25)
        case "zhang":  # The source weights the adversary 0.9 to 0.1, and does not raise it slowly.
            network = {"hidden_layer_sizes": (50, 50), "n_steps": 5000}
            return mit.AdversarialDebiasing(row.notion, strength=9, ramp=0, **network)
        case "agarwal":  # fairlearn's default keeps each group within 0.01 of the overall rate.
            forest = RandomForestClassifier(500, max_depth=10, random_state=SEED)
            gap = 0.01 / study.train.groups.value_counts(normalize=True).max()
            return mit.Reductions(published_pipeline(forest), row.notion, gap)
        case "kamiran_reject_option":
            gap = 0.05 if row.notion == "demographic_parity" else 0.01
            return mit.RejectOption("precomputed", row.notion, gap)
        case "pleiss":
            return mit.CalibratedOdds("precomputed", false_positive_cost=0)
    raise ValueError(f"The source's setting of {row.intervention!r} is not listed.")


def results(name, bench):
    """Yield the test rows' gap and accuracy, which are missing if the setting cannot be met."""
    for row in ROWS[ROWS["intervention"] == name].itertuples():
        study = published_study(row.dataset, row.attribute, SEED)
        experiment = chapter.Experiment(study, random_state=SEED)
        about = {"dataset": row.dataset, "attribute": row.attribute, "notion": row.notion}
        try:
            with warnings.catch_warnings(action="ignore"):
                found = experiment.measure(experiment.fit(as_published(row, study)))
        except mit.UnreachableToleranceError:
            yield about
        else:
            yield about | {"our_gap": found[row.notion], "accuracy": found["accuracy"]}


EXPERIMENTS = [
    Experiment("settings", name, partial(results, name)) for name in ROWS["intervention"].unique()
]
