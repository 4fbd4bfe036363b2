"""How much a plain fit and the shipped model would change if the whole run were repeated.

Where candidates were cross-validated, both are known already. This is for the other runs: those of
the strategies ``"central"`` and ``"ensemble"``, and those that could not be cross-validated.

Both are measured under one change. If the members differ in their seed alone, that is another seed.
Otherwise it is another seed and another 95% of the training rows, as in ``audit``.

Repeating the run would double its cost, so a twin of the shipped model is made from a third as many
members. With K members whose predictions have variance v, the means of two pools differ with
variance 2 v / K. The mean of m members differs from the pool's with variance (1 / m - 1 / K) v if
they are its own, which for a third is just as much. If they are new it is (1 / m + 1 / K) v, and
the excess is taken out again.
"""

from dataclasses import dataclass, replace

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.seeds import derive_seed, isolate
from seedwise.core.types import Array, Kind
from seedwise.learners.common.outputs import predict_outputs
from seedwise.measure.distances import distances
from seedwise.measure.membership import Membership
from seedwise.measure.noise import Noise
from seedwise.measure.pairs import Pairs
from seedwise.measure.spread import spread_of
from seedwise.ship.result import StrategyResult
from seedwise.ship.selection.select import select
from seedwise.ship.stable import StableFit, StableOptions, fit_stable
from seedwise.ship.strategy import ship
from seedwise.training.members import RowSample
from seedwise.training.train import train_pool
from seedwise.training.variation import SUBSAMPLE

# Keeping a share s of the rows adds variance in proportion to 1 / s - 1. The shipped model had all
# the rows, so its twin must have the variance of two subsamples.
_TWIN_FRACTION = 1 / (2 / SUBSAMPLE - 1)
_MIN_MEMBERS_TO_SPLIT = 6


@dataclass(frozen=True)
class Reruns:
    """Repeats parts of a finished run, whose split has a hold-out."""

    run: StableFit

    def noise(self) -> tuple[Noise, Noise, list[Finding]]:
        """The noise of a plain fit, that of the shipped model, and any finding.

        If the shipped model's cannot be measured, that of a plain fit takes its place.
        """
        if (result := self.run.result).noise and result.plain_noise:
            return result.plain_noise, result.noise, []
        plain = self.plain_fits()
        try:
            return *noise_of(plain, self.proxy_reruns(), self.run.result), []
        except InputError as error:
            noise = Noise.between(Pairs.of(plain), "plain fits", plain.varied)
            message = f"A rerun of the saved model failed, so its noise is unknown. {error.cause}"
            advice = "seedwise flips will judge changes against the noise between plain fits."
            return noise, noise, [Finding("rerun_failed", message, advice)]

    def plain_fits(self) -> Pool:
        """Plain fits under the change: the members, unless they were varied in some other way."""
        pool = self.run.pool
        if pool.varied != self._change:
            options = replace(self._twin_options, n=max(3, self._third), vary=self._change)
            pool = train_pool(self.run.recipe, self.run.inputs.split, options)
        return Membership.of(pool).pool

    def proxy_reruns(self) -> Pool:
        """Predictions that differ from each other as those of reruns of the shipped model would."""
        pool, result = Membership.of(self.run.pool).pool, self.run.result
        if result.strategy == "plain":
            return self.plain_fits()
        if result.strategy == "central" and self._change == "seed":
            nearest = np.argsort(distances(pool).mean(axis=1))[: max(2, round(len(pool) / 3))]
            return pool.only([pool.members[m] for m in nearest])
        twin, variance = self._fit_twin()
        X = self.run.inputs.split.evaluation.inputs
        with isolate(self._twin_options.seed):
            own, other = (predict_outputs(one.model, X, pool.classes) for one in (result, twin))
        if result.strategy != "central":
            other = own + self._shrinkage(other - own, variance, pool) * (other - own)
        kind: Kind = "probabilities" if pool.classes else "values"
        pair = Pool([own, other], None, kind, pool.classes, groups=pool.groups)
        return pair.using(pool.threshold, pool.positive)

    def _fit_twin(self) -> tuple[StrategyResult, float]:
        """The twin, and the variance of its members' mean about the pool's, in units of v."""
        run, options, healthy, third = self.run, self._twin_options, self._healthy, self._third
        if self._change == "seed" and len(healthy) >= _MIN_MEMBERS_TO_SPLIT:
            members = run.pool.only([m for m in healthy if m != run.selection.name][:third])
            inputs = replace(run.inputs, seed=options.seed)
            twin = ship(members, select(members), options.strategy, inputs, run.result.model)
            return twin, 1 / third - 1 / len(healthy)
        split = run.inputs.split
        if self._change == "subsample":
            rows = RowSample(options.seed, _TWIN_FRACTION).rows(split.train.size)
            split = replace(split, train=split.train.take(rows))
        return fit_stable(run.recipe, split, options).result, 1 / third + 1 / len(healthy)

    def _shrinkage(self, difference: Array, variance: float, pool: Pool) -> float:
        """The factor that removes the part of the twin's difference due to its fewer members."""
        wanted, observed = 2 / len(self._healthy), np.square(difference).mean()
        if variance <= wanted or not observed:
            return 1.0
        student = self.run.result.student
        pool_weight = 1 - (student.anchor_weight or 0) if student else 1
        excess = (variance - wanted) * pool_weight**2 * spread_of(pool).estimates["variance"].value
        return float(np.sqrt(max(1 - excess / observed, wanted / variance)))

    @property
    def _twin_options(self) -> StableOptions:
        return replace(
            self.run.options,
            n=self._third,
            vary=str(self.run.pool.varied),
            seed=derive_seed(self.run.options.seed, 3, 1),
            strategy=self.run.result.strategy,
            checkpoint=None,
            progress=None,
        )

    @property
    def _change(self) -> str:
        return "seed" if self.run.pool.varied == "seed" else "subsample"

    @property
    def _healthy(self) -> list[str]:
        return [name for name in self.run.pool.members if name not in self.run.selection.left_out]

    @property
    def _third(self) -> int:
        return max(2, len(self._healthy) // 3)


def noise_of(plain: Pool, proxies: Pool, result: StrategyResult) -> tuple[Noise, Noise]:
    """The noise of a plain fit, and that of the shipped model.

    The proxies are too few to show how much pairs of reruns vary, so that is taken from plain fits.
    """
    pairs = Pairs.of(plain)
    name = "the central member" if result.strategy == "central" else result.name
    shipped = Noise.between(Pairs.of(proxies), f"reruns of {name}", plain.varied, pairs.variation)
    return Noise.between(pairs, "plain fits", plain.varied), shipped
