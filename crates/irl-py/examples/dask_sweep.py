"""Fits one problem at several discounts, each on a worker of a Dask cluster.

    python dask_sweep.py [ADDRESS OF A SCHEDULER]

Without an address it starts a cluster on this machine.
"""

import sys
from collections.abc import Sequence

import pandas as pd
from distributed import Client, LocalCluster

import serd_irl as irl

DISCOUNTS = [0.5, 0.8, 0.9, 0.95, 0.99, 0.999]


def fit_at(discount: float, problem: irl.Problem) -> irl.Model:
    """One task. Dask runs one on each core, so each keeps to one thread."""
    return irl.fit(problem.replace(discount=discount), threads=1)


def sweep(client: Client, problem: irl.Problem, discounts: Sequence[float]) -> list[irl.Model]:
    """A model for each discount. The problem travels to each worker once."""
    shared = client.scatter(problem, broadcast=True)
    return list(client.gather(client.map(fit_at, discounts, problem=shared)))


def local_cluster() -> LocalCluster:
    """Two worker processes, which only this machine can reach."""
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )


def main() -> None:
    """Prints the weights and the log-likelihood at each discount."""
    problem = irl.example("buses").problem
    with Client(sys.argv[1] if len(sys.argv) > 1 else local_cluster()) as client:
        models = sweep(client, problem, DISCOUNTS)
    table = pd.DataFrame([model.weights for model in models], pd.Index(DISCOUNTS, name="discount"))
    print(table.assign(log_likelihood=[model.log_likelihood for model in models]))


if __name__ == "__main__":
    main()
