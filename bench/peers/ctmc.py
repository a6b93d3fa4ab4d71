"""Storm and R's msm, each at its best on continuous-time chains."""

import json
import shutil
import subprocess

import scipy.sparse

# From crude rates, with BFGS on analytic derivatives: msm's defaults, and its fastest setting.
MSM = """
suppressMessages(library(msm))
arguments <- commandArgs(TRUE)
visits <- read.csv(arguments[1])
allowed <- rbind(c(0, 1, 0, 1), c(1, 0, 1, 1), c(0, 1, 0, 1), c(0, 0, 0, 0))
run <- function() {
  crude <- crudeinits.msm(state ~ years, PTNUM, data = visits, qmatrix = allowed)
  if (length(arguments) == 1) {
    return(msm(state ~ years, PTNUM, data = visits, qmatrix = crude, deathexact = 4))
  }
  msm(state ~ years, PTNUM, data = visits, qmatrix = crude, deathexact = 4,
      covariates = reformulate(arguments[2]), control = list(fnscale = 4000, maxit = 10000))
}
seconds <- c()
while (length(seconds) < 3 && sum(seconds) < 3) {
  seconds <- c(seconds, system.time(fit <- run())[["elapsed"]])
}
cat(sprintf("[%f, %.8f]", min(seconds), -fit$minus2loglik / 2))
"""


def msm_fit(path, covariates):
    """Return the seconds and the log-likelihood of msm's fit, or None if R is not installed."""
    if shutil.which("Rscript") is None:
        return None
    command = ["Rscript", "-e", MSM.strip(), path, *covariates]
    return json.loads(subprocess.check_output(command))


def storm_distribution(moves, t):
    """Return the call that finds the distribution from state 0. The model is built beforehand."""
    from stormpy import developer
    from stormpy.developer import storage

    n, entries = moves.shape[0], scipy.sparse.coo_array(moves)
    builder = storage.SparseMatrixBuilder(n, n, moves.nnz)
    for i, j, rate in zip(*(x.tolist() for x in (*entries.coords, entries.data)), strict=True):
        builder.add_next_value(i, j, rate)
    sets = storage.BitVector(n, [0]), storage.BitVector(n, True), storage.BitVector(n, False)
    arguments = developer.Environment(), builder.build(), *sets, moves.sum(axis=1).tolist(), t
    return lambda: developer.compute_all_transient_probabilities(*arguments)
