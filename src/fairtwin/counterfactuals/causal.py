"""The two causal methods. They differ only in how they estimate conditional distributions."""

from dataclasses import dataclass

from fairtwin.conditionals import Conditional
from fairtwin.counterfactuals.walk import GraphWalk


@dataclass(kw_only=True, eq=False, repr=False)
class SequentialTransport(GraphWalk):
    r"""Give each descendant of the sensitive attribute its same quantile in the reference group.

    Variables are visited in causal order. With :math:`F_0` the distribution function in the
    person's own group and :math:`Q_1` the quantile function in the reference group,

    .. math:: x^\star_j = Q_1\big(F_0(x_j \mid \mathrm{pa}_j) \mid \mathrm{pa}^\star_j\big).

    This is the true counterfactual if the graph is right, there is no unmeasured confounding, and
    each variable increases with its own noise. Ties in rank are broken at random. A nominal
    variable changes for as few people as possible (a maximal coupling), which data cannot test.

    A twin's values keep the column's rounding, limits, point masses and heaps. Duplicate rows count
    as one row with their total weight. A missing value stays missing, and its children's models
    condition on that. Labels or groups unseen in ``fit`` are errors. Time is linear in the rows.

    Parameters
    ----------
    graph : CausalGraph, or anything that it accepts
        The assumed causes. Columns outside it, and those that are not descendants of the sensitive
        attribute, stay unchanged.
    sensitive : str or list of str
        The column that holds the group, or several whose combinations are the groups, or one
        continuous column. It may have parents in the graph, which stay as they are.
    reference : value, tuple or function
        The group that everyone moves into: one value for each sensitive column. For a continuous
        one, the number that everyone is given, or a function from the rows to a number for each.
    outcome : str, optional
        A column that is never read or changed. It may be in the graph and absent from the data.
    resolving : list of str
        Variables whose dependence on the group is accepted. They keep their values, and their
        children see those values.
    kinds : dict, optional
        ``"continuous"``, ``"ordinal"`` or ``"nominal"`` for columns whose dtype misleads, such as
        categories coded as integers. The sensitive column holds groups unless it is declared
        continuous here, or ``reference`` is a function. It is then an ordinary parent.
    conditional : {"hybrid", "additive", "linear", "forest"} or Conditional
        The model of each variable given its parents. See :mod:`fairtwin.conditionals`.
    random_state : int
        The seed. A row's draws depend on it, and on the row's index label and values.

    References
    ----------
    Fernandes Machado, Charpentier and Gallic (2025), *Sequential Conditional Transport on
    Probabilistic Graphs for Interpretable Counterfactual Fairness*. The map is theirs; the
    estimator of the conditional distributions is not.

    Examples
    --------
    >>> from fairtwin.datasets import load_law
    >>> law = load_law()
    >>> edges = [("race", "UGPA"), ("race", "LSAT"), ("UGPA", "LSAT")]
    >>> method = SequentialTransport(graph=edges, sensitive="race", reference="White").fit(law.X)
    >>> black = law.X[law.X["race"] == "Black"]
    >>> int(black["LSAT"].mean()), int(method.transform(black)["LSAT"].mean())
    (29, 37)
    """


@dataclass(kw_only=True, eq=False, repr=False)
class FairAdapt(SequentialTransport):
    """Do as :class:`SequentialTransport`, with a quantile regression forest for each group.

    The parameters are the same, but ``conditional`` is ``"forest"`` by default. Training rows get
    out-of-bag ranks, and a twin's values are usually ones observed in the reference group. To
    adapt the labels as well, as a step before training, put the outcome in the graph and leave
    ``outcome`` unset.

    References
    ----------
    Plečko and Meinshausen (2020), *Fair Data Adaptation with Quantile Preservation*. This is
    written from the paper, and is not a port of their R package.

    Examples
    --------
    >>> from fairtwin.datasets import load_adult
    >>> adult = load_adult(rows=range(1000))
    >>> method = FairAdapt(graph=adult.graph, sensitive="sex", reference="Male", outcome="income")
    >>> method.fit_transform(adult.frame)["age"].equals(adult.frame["age"])
    True
    """

    conditional: str | Conditional = "forest"
