"""Interventions that narrow the gap between groups, as scikit-learn estimators.

All have ``fit(X, y, sensitive_features=)`` and ``predict(X, sensitive_features=)``.
"""

from fairtwin.mitigation.adversarial import AdversarialDebiasing
from fairtwin.mitigation.base import Intervention, UnreachableToleranceError
from fairtwin.mitigation.calibrated_odds import CalibratedOdds
from fairtwin.mitigation.prejudice import PrejudiceRemover
from fairtwin.mitigation.reductions import Reductions
from fairtwin.mitigation.reject_option import RejectOption
from fairtwin.mitigation.repair import FeatureRepair, ScoreRepair
from fairtwin.mitigation.representation import FairRepresentation
from fairtwin.mitigation.reweighing import Reweighing
from fairtwin.mitigation.thresholds import GroupThresholds
from fairtwin.mitigation.twin_classifier import TwinClassifier, TwinRegressor
from fairtwin.mitigation.unawareness import Unawareness

__all__ = [
    "AdversarialDebiasing",
    "CalibratedOdds",
    "FairRepresentation",
    "FeatureRepair",
    "GroupThresholds",
    "Intervention",
    "PrejudiceRemover",
    "Reductions",
    "RejectOption",
    "Reweighing",
    "ScoreRepair",
    "TwinClassifier",
    "TwinRegressor",
    "Unawareness",
    "UnreachableToleranceError",
]
