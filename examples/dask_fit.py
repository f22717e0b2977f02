"""Fit a negative binomial regression on Dask, by summing the gradients of shards of the data.

Each worker keeps its shards, and compiles the gradient once. The likelihood calls SciPy's
`gammaln`, whose rule the workers find through the entry point of minigrad-scipy.

    pip install ".[distributed]" ./plugins/minigrad-scipy
    python examples/dask_fit.py [--scheduler ADDRESS]
"""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np
from distributed import Client, Future, get_worker
from numpy.typing import NDArray
from scipy import optimize, special

import minigrad as mg

Array = NDArray[np.float64]
Shard = tuple[Array, Array]  # features, and a count for each row

TRUE_WEIGHTS, TRUE_DISPERSION = np.array([1.0, 0.5, -0.3, 0.2]), 3.0


def make_shard(seed: int, rows: int) -> Shard:
    """Stands in for reading one part of a data set. It runs on the worker that keeps the part."""
    rng = np.random.default_rng(seed)
    features = np.column_stack([np.ones(rows), rng.normal(size=(rows, len(TRUE_WEIGHTS) - 1))])
    mean = np.exp(features @ TRUE_WEIGHTS)
    counts = rng.negative_binomial(TRUE_DISPERSION, TRUE_DISPERSION / (TRUE_DISPERSION + mean))
    return features, counts.astype(np.float64)


def loss(parameters: Array, shard: Shard) -> np.float64:
    """The negative log-likelihood, but for a constant. The last parameter is log(dispersion)."""
    features, counts = shard
    log_mean, log_r = features @ parameters[:-1], parameters[-1]
    r, log_total = np.exp(log_r), np.logaddexp(log_mean, log_r)
    odds = r * (log_r - log_total) + counts * (log_mean - log_total)
    return -np.sum(special.gammaln(counts + r) - special.gammaln(r) + odds)


def on_shard(parameters: Array, shard: Shard) -> tuple[float, Array]:
    # A pickled function arrives without its programs, so each worker keeps one between tasks.
    worker: Any = get_worker()
    if not hasattr(worker, "compiled_loss"):
        worker.compiled_loss = mg.jit(mg.value_and_grad(loss))
    value, gradient = worker.compiled_loss(parameters, shard)
    return float(value), gradient


def value_and_grad(
    parameters: Array, client: Client, shards: Sequence[Future]
) -> tuple[float, Array]:
    """The loss of all the data and its gradient. Only parameters and gradients travel."""
    futures = [client.submit(on_shard, parameters, shard, pure=False) for shard in shards]
    values, gradients = zip(*client.gather(futures), strict=True)
    return sum(values), np.sum(gradients, axis=0)


def connect(scheduler: str | None, workers: int) -> Client:
    if scheduler:
        return Client(scheduler)
    # With no dashboard the scheduler still serves its health pages, so give those an address.
    return Client(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def fit(client: Client, shards: Sequence[Future], rows: int) -> Array:
    def mean_loss(parameters: Array) -> tuple[float, Array]:
        value, gradient = value_and_grad(parameters, client, shards)
        print(f"loss {value / rows:.6f}, gradient {np.linalg.norm(gradient) / rows:.1e}")
        return value / rows, gradient / rows

    result = optimize.minimize(
        mean_loss, np.zeros(len(TRUE_WEIGHTS) + 1), jac=True, method="L-BFGS-B"
    )
    if not result.success:
        raise SystemExit(f"The fit did not converge: {result.message}")
    return result.x


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scheduler", help="a cluster's address; by default, start one here")
    parser.add_argument("--workers", type=positive, default=2, help="of the local cluster")
    parser.add_argument("--shards", type=positive, default=8)
    parser.add_argument("--rows", type=positive, default=20_000, help="in each shard")
    options = parser.parse_args()

    with connect(options.scheduler, options.workers) as client:
        shards = client.map(make_shard, range(options.shards), rows=options.rows)
        parameters = fit(client, shards, options.shards * options.rows)
    print(f"weights {parameters[:-1].round(3)} (true {TRUE_WEIGHTS})")
    print(f"dispersion {np.exp(parameters[-1]):.3f} (true {TRUE_DISPERSION})")


if __name__ == "__main__":
    main()
