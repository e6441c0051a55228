"""Train a network against an adversary that guesses the group (Zhang et al., 2018)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_softmax

from fairtwin._core.checks import as_list, plain, require_choice, require_count
from fairtwin._core.clusters import as_codes
from fairtwin._core.design import Design
from fairtwin._core.groups import as_cells
from fairtwin._core.threads import one_thread
from fairtwin._core.types import Features, Matrix, Vector
from fairtwin._core.vectors import check_rows
from fairtwin.mitigation.base import Intervention, require_between, warn_if_constant
from fairtwin.mitigation.constraints import EVENTS, Constraint
from fairtwin.mitigation.mlp import MLP, Adam
from fairtwin.mitigation.people import People, sensitive_columns

_CONDITIONAL = "conditional_demographic_parity"
#: The adversary sees the sigmoid of the logit times this: nearly the decision, yet smooth.
_SHARPNESS = 16.0
#: The adversary's step size times the number of steps, so that it keeps up in a short run too.
_ADVERSARY_TOTAL_RATE = 60.0


@dataclass(eq=False, repr=False)
class AdversarialDebiasing(Intervention):
    """Train a network to keep an adversary from guessing the group (Zhang et al., 2018).

    The network minimises its log loss minus ``strength`` times the adversary's. The adversary is
    a logistic regression on a sharpened score, as in the paper, fitted within each stratum: each
    outcome for equalised odds, the positives for equal opportunity, or each level of the control
    features for conditional parity. Each group in each stratum has equal weight in its loss.

    For stability, the adversary's weight rises steadily from zero over the first half of
    training, and the learning rate falls to zero. The paper's projection of the gradient is left
    out, so that ``strength=0`` is ordinary training. Numbers are standardised and labels one-hot
    encoded. Prediction uses the group only if it is a column of ``X``.

    Parameters
    ----------
    constraint : str
        "demographic_parity", "conditional_demographic_parity", "equal_opportunity" or
        "equalized_odds".
    strength : float
        The adversary's final weight.
    control : str or list of str, optional
        For conditional parity, the columns of ``X`` that hold the legitimate factors, unless
        ``fit`` is given ``control_features``. Cut numbers into bands first.
    hidden_layer_sizes : tuple of int
        The widths of the network's layers.
    n_steps, batch_size, learning_rate : int, int and float
        The length of training, the rows in each step, and Adam's initial learning rate.
    alpha : float
        The ridge penalty on the weights, which is divided by the number of rows.
    ramp : float
        The share of training over which the adversary's weight rises.
    sensitive, pos_label : optional
        See :class:`Intervention`.
    random_state : int
        The seed of the starting weights and the batches.

    Attributes
    ----------
    history_ : DataFrame
        At each step, the adversary's ``weight`` and, on the batch, the network's ``loss`` and the
        ``adversary_loss``, which is the logarithm of the number of groups at chance level.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairtwin.datasets import make_recruiting
    >>> data = make_recruiting(4000)
    >>> model = AdversarialDebiasing(sensitive="race").fit(data.X, data.y)
    >>> rates = pd.Series(model.predict(data.X)).groupby(data.X["race"]).mean()
    >>> bool(rates.max() - rates.min() < 0.05)
    True
    """

    constraint: str = "demographic_parity"
    _: KW_ONLY
    strength: float = 10.0
    control: Any = None
    hidden_layer_sizes: tuple[int, ...] = (32,)
    n_steps: int = 2000
    batch_size: int = 512
    learning_rate: float = 0.005
    alpha: float = 10.0
    ramp: float = 0.5
    random_state: int = 0

    __metadata_request__fit: ClassVar = {"sensitive_features": True, "control_features": True}
    _reads_groups = False
    _takes_weights = False

    def fit(
        self,
        X: Matrix,
        y: Vector | None = None,
        *,
        sensitive_features: Features | None = None,
        control_features: Features | None = None,
        sample_weight: Vector | None = None,
    ) -> Self:
        """Train the network. ``control_features`` are the strata of conditional parity."""
        for name in ("strength", "alpha", "learning_rate"):
            require_between(name, getattr(self, name), 0)
        for name in ("n_steps", "batch_size"):
            require_count(name, getattr(self, name))
        require_between("ramp", self.ramp, 0, 1)
        require_choice("constraint", self.constraint, [*EVENTS, _CONDITIONAL])
        people = self._start(X, y, sensitive_features, sample_weight)
        if control_features is None and self.control is not None:
            control_features = sensitive_columns(people.X, self.control)
        elif control_features is not None:
            rows = people.groups if people.index is None else people.X
            check_rows(X=rows, y=y, control_features=control_features)
        strata, weights = self._strata(people, control_features)
        self._design = Design(people.frame)
        with one_thread():
            self._train_network(people, strata, weights)
        return self._finish(people)

    def _strata(self, people: People, control_features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's stratum, and its weight in the adversary's loss."""
        if self.constraint == _CONDITIONAL:
            if control_features is None:
                raise ValueError(
                    "Conditional parity needs the legitimate factors. Pass control_features= to "
                    "fit, or name their columns with control=."
                )
            strata = as_codes(as_cells(control_features).codes)
            counted = np.ones(len(strata), dtype=bool)
        else:
            outcomes = Constraint(self.constraint).outcomes
            if control_features is not None:
                raise ValueError(f"Control features need constraint={_CONDITIONAL!r}.")
            self._outcome_counts(people, outcomes)
            strata = people.y * bool(outcomes) * 1
            counted = np.isin(strata, outcomes or 0)
        cells = strata * len(self.groups_) + people.groups
        sizes = np.bincount(cells, minlength=(strata.max() + 1) * len(self.groups_))
        if self.constraint == _CONDITIONAL and not sizes.all():
            raise ValueError(
                f"The group {plain(self.groups_[sizes.argmin() % len(self.groups_)])!r} is absent "
                f"from some of the {strata.max() + 1:,} strata of the control features. Merge "
                "strata, or cut numbers into bands with pandas.cut."
            )
        weights = counted / sizes[cells]
        return strata, weights / weights.mean()

    def _train_network(self, people: People, strata: np.ndarray, weights: np.ndarray) -> None:
        """Step the network and the adversary together, on each batch of rows."""
        X, y = np.ascontiguousarray(self._design.matrix(people.frame)), people.y
        rng = np.random.default_rng(self.random_state)
        network = MLP([X.shape[1], *as_list(self.hidden_layer_sizes), 1], rng)
        adversary = np.zeros((2, len(self.groups_), strata.max() + 1))
        network_adam, adversary_adam = Adam(network.weights), Adam(adversary)
        history, queue = [], np.empty(0, dtype=np.intp)
        for step in range(self.n_steps):
            if len(queue) < self.batch_size:
                queue = np.append(queue, rng.permutation(len(X)))
            rows, queue = queue[: self.batch_size], queue[self.batch_size :]
            progress = step / self.n_steps
            weight = self.strength * (min(progress / self.ramp, 1) if self.ramp else 1)
            outputs = network.forward(X[rows])
            logits = outputs[-1][:, 0]
            adversary_value, d_adversary, d_logits = adversary_loss(
                adversary, logits, people.groups[rows], strata[rows], weights[rows]
            )
            scores = expit(logits)
            gradient = network.backward(outputs, (scores - y[rows]) / len(rows) - weight * d_logits)
            gradient += self.alpha / len(X) * network.weights
            network_adam.step(gradient, self.learning_rate * (1 - progress) ** 2)
            adversary_adam.step(d_adversary, _ADVERSARY_TOTAL_RATE / self.n_steps * (1 - progress))
            loss = -np.log(np.maximum(abs(~y[rows] - scores), 1e-7)).mean()
            history.append((weight, loss, adversary_value))
        self._network = network
        self.history_ = pd.DataFrame(history, columns=["weight", "loss", "adversary_loss"])
        selected = network.forward(X)[-1] > 0
        warn_if_constant(selected.mean(), "Lower the strength, or raise n_steps.")

    def _scores(self, people: People) -> np.ndarray:
        return expit(self._network.forward(self._design.matrix(people.frame))[-1][:, 0])


def adversary_loss(
    adversary: np.ndarray,
    logits: np.ndarray,
    groups: np.ndarray,
    strata: np.ndarray,
    weights: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the adversary's log loss, and its gradients in ``adversary`` and in ``logits``.

    ``adversary`` holds an intercept and a slope (first axis) for each group and stratum.
    """
    sharpened = expit(_SHARPNESS * logits)
    intercepts, slopes = adversary.take(strata, axis=2)
    log_probabilities = log_softmax(intercepts + slopes * sharpened, axis=0)
    truth = groups == np.arange(len(log_probabilities))[:, None]
    weights = weights / len(logits)
    errors = (np.exp(log_probabilities) - truth) * weights
    inside = strata[:, None] == np.arange(adversary.shape[2])
    d_adversary = np.array([errors, errors * sharpened]) @ inside
    d_logits = (errors * slopes).sum(axis=0) * _SHARPNESS * sharpened * (1 - sharpened)
    return -float((log_probabilities * truth).sum(axis=0) @ weights), d_adversary, d_logits
