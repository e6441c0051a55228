"""DoWhy's counterfactuals, with the mechanisms that it chooses for itself."""

import networkx as nx
from dowhy import gcm

from benchmarks.moving import to_move


def twins(data):
    """Assign and fit the mechanisms, then move everyone outside the reference group."""
    gcm.config.disable_progress_bars()
    gcm.config.set_default_n_jobs(1)
    moved = to_move(data)

    def work():
        gcm.util.general.set_random_seed(0)
        model = gcm.InvertibleStructuralCausalModel(nx.DiGraph(data.edges))
        gcm.auto.assign_causal_mechanisms(model, data.frame)
        gcm.fit(model, data.frame)
        change = {data.sensitive: lambda _: data.reference}
        return gcm.counterfactual_samples(model, change, moved).set_axis(moved.index)

    return work
