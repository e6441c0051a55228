"""The law of one variable given its parents and the group."""

from fairtwin.conditionals.additive import Additive, Linear
from fairtwin.conditionals.base import Conditional, Distribution, Sample
from fairtwin.conditionals.forest import Forest

__all__ = ["Additive", "Conditional", "Distribution", "Forest", "Linear", "Sample"]
