"""Claim (Theisen et al. 2023): samples from a Bayesian posterior disagree by design, and so gain
more from ensembling than seeds of one network do.

The model has 16 tanh units and a standard normal prior, and is fitted to 300 rows.
Thirty samples come from two chains of Hamiltonian Monte Carlo, whose agreement is checked by split
R-hat on the hold-out probabilities. Thirty seeds each find a mode of that posterior.
"""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import approx_fprime, minimize
from scipy.special import log_softmax, softmax

import seedwise as sw

from studies import common

SETS = ("digits", "qsar_biodeg", "thyroid_ann")
HIDDEN, MEMBERS = 16, 30
WARM_UP, DRAWS, LEAPS = 300, 900, 60


@dataclass(frozen=True)
class Posterior:
    X: np.ndarray
    y: np.ndarray

    @property
    def size(self):
        return (self.X.shape[1] + 1) * HIDDEN + (HIDDEN + 1) * (self.y.max() + 1)

    def forward(self, theta, X):
        first, second = np.split(theta, [(X.shape[1] + 1) * HIDDEN])
        second = second.reshape(HIDDEN + 1, -1)
        inputs = np.c_[X * 2 / np.sqrt(X.shape[1]), np.ones(len(X))]
        hidden = np.tanh(inputs @ first.reshape(-1, HIDDEN))
        return inputs, hidden, second, hidden @ second[:-1] + second[-1]

    def energy(self, theta):
        """The negative log posterior, and its gradient."""
        inputs, hidden, second, logits = self.forward(theta, self.X)
        logs, truth = log_softmax(logits, axis=1), (np.arange(len(self.y)), self.y)
        error = np.exp(logs)
        error[truth] -= 1
        back = inputs.T @ (error @ second[:-1].T * (1 - hidden**2))
        gradient = np.r_[back.ravel(), (hidden.T @ error).ravel(), error.sum(axis=0)]
        return theta @ theta / 2 - logs[truth].sum(), theta + gradient

    def mode(self, seed):
        start = 0.3 * np.random.default_rng(seed).standard_normal(self.size)
        return minimize(self.energy, start, jac=True, method="L-BFGS-B").x

    def chain(self, seed):
        """The step is tuned during the warm-up towards accepting three proposals in four."""
        rng, theta, step, draws = np.random.default_rng(seed), self.mode(seed), 0.02, []
        energy, gradient = self.energy(theta)
        for turn in range(WARM_UP + DRAWS):
            momentum, leap = rng.standard_normal(self.size), step * rng.uniform(0.7, 1.3)
            before, new, pull = energy + momentum @ momentum / 2, theta, gradient
            for _ in range(LEAPS):
                momentum = momentum - leap / 2 * pull
                new = new + leap * momentum
                proposed, pull = self.energy(new)
                momentum = momentum - leap / 2 * pull
            chance = np.exp(min(0, before - proposed - momentum @ momentum / 2))
            if rng.random() < chance:
                theta, energy, gradient = new, proposed, pull
            step *= np.exp(0.1 * (chance - 0.75) * (turn < WARM_UP))
            draws.append(theta)
        return draws[WARM_UP:]

    def probabilities(self, thetas, X):
        return np.array([softmax(self.forward(theta, X)[-1], axis=1) for theta in thetas])


def r_hat(chains):
    halves = np.concatenate(np.split(chains, 2, axis=1))
    within = halves.var(axis=1, ddof=1).mean(axis=0)
    return np.sqrt(1 - 1 / halves.shape[1] + halves.mean(axis=1).var(axis=0, ddof=1) / within)


def main():
    arguments = common.options(__doc__)
    figure, axes = common.panels(1, len(SETS))
    for ax, name in zip(axes, SETS, strict=True):
        X, y, (X_test, y_test) = common.load(arguments.data, name, 300)
        posterior, anywhere = Posterior(X, y), np.random.default_rng(0).standard_normal
        theta = anywhere(posterior.size)
        numeric = approx_fprime(theta, lambda t, p=posterior: p.energy(t)[0])
        np.testing.assert_allclose(posterior.energy(theta)[1], numeric, atol=1e-3)
        chains = Parallel(2)(delayed(posterior.chain)(seed) for seed in (100, 101))
        mixing = r_hat(
            np.array([posterior.probabilities(c, X_test[:200]).max(axis=2) for c in chains])
        )
        members = {
            "posterior": np.concatenate(chains)[:: 2 * DRAWS // MEMBERS],
            "seeds": Parallel(2)(delayed(posterior.mode)(seed) for seed in range(MEMBERS)),
        }
        print(f"{name} (largest R-hat {mixing.max():.2f})")
        gains = {}
        for label, thetas in members.items():
            gains[label] = gain = sw.ensemble_gain(
                sw.Pool(posterior.probabilities(thetas, X_test), y_test)
            )
            print(
                f"    {label:<10} error {gain.error:.3f}  vote {gain.vote_error:.3f}  "
                f"DER {gain.der:.2f}  EIR {gain.eir:.2f}"
            )
            ax.plot(gain.curve["size"][:MEMBERS], gain.curve["error"][:MEMBERS], ".-", label=label)
        ax.set(xlabel="members", ylabel="error of the vote", title=name)
        bayes, seeds = gains.values()
        ours = f"EIR {bayes.eir:.2f} against {seeds.eir:.2f}"
        common.verdict(
            "Posterior samples gain more",
            ours,
            bayes.intervals["eir"].low > seeds.intervals["eir"].high,
        )
        ours = f"{bayes.vote_error:.3f} against {seeds.vote_error:.3f}"
        common.verdict(
            "... and so vote better (not claimed)",
            ours,
            bayes.intervals["vote_error"].high < seeds.vote_error,
        )
    axes[0].legend(frameon=False)
    common.save(figure, arguments.out, "bayesian_ensemble")


if __name__ == "__main__":
    main()
