"""How much a plain fit and the shipped model would change if the whole run were repeated.

Both are measured under one change. If the members differ in their seed alone, that is another seed.
Otherwise it is another seed and another 95% of the training rows, as in ``audit``.

Repeating the run would double its cost, so a twin of the shipped model is made from a third as many
members. With K members whose predictions have variance v, the means of two pools differ with
variance 2 v / K. The mean of m members differs from the pool's with variance (1 / m - 1 / K) v if
they are its own, which for a third is just as much. If they are new it is (1 / m + 1 / K) v, and
the excess is taken out again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seedwise.core.containers import take_rows
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.seeds import derive_seed, isolated
from seedwise.core.types import Array, Model
from seedwise.learners.common.outputs import predict_outputs
from seedwise.measure.distances import distances
from seedwise.measure.membership import Membership
from seedwise.measure.noise import Noise
from seedwise.measure.pairs import Pairs
from seedwise.measure.spread import spread_of
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.selection.select import Selection, select
from seedwise.ship.strategy import StrategyResult, ship
from seedwise.training.members import Draw
from seedwise.training.train import train
from seedwise.training.variation import SUBSAMPLE

# Keeping a share s of the rows adds variance in proportion to 1 / s - 1. The shipped model had all
# the rows, so its twin alone must supply what two subsamples would.
_TWINS_SHARE = 1 / (2 / SUBSAMPLE - 1)
_FEWEST_TO_SPLIT = 6


@dataclass(frozen=True)
class Reruns:
    """A finished run, and what it takes to repeat parts of it.

    Attributes:
        recipe, y, n_jobs: As they were given to ``train``.
        materials: With the training rows, and as its hold-out the rows of ``pool``.
    """

    recipe: Model | Callable[[int], Model]
    y: Array
    materials: DistillationInputs
    pool: Pool
    selection: Selection
    shipment: StrategyResult
    n_jobs: int | None = None

    def noise(self) -> tuple[Noise, Noise, list[Finding]]:
        """That of a plain fit, that of the shipped model, and a finding if the latter is missing.

        The noise of a plain fit then takes its place.
        """
        plain = self.plain_fits()
        try:
            return *noise_of(plain, self.stand_ins(), self.shipment), []
        except InputError as error:
            noise = Noise.between(Pairs.of(plain), "plain fits", plain.varied)
            message = f"A rerun of the saved model failed, so its noise is unknown. {error.cause}"
            advice = "seedwise flips will judge changes against the noise between plain fits."
            return noise, noise, [Finding("rerun_failed", message, advice)]

    @property
    def change(self) -> str:
        return "seed" if self.pool.varied == "seed" else "subsample"

    def plain_fits(self) -> Pool:
        """Plain fits under the change: the members, unless they were varied in some other way."""
        pool = self.pool
        if pool.varied != self.change:
            pool = self._train(self.materials.X, self.y, self.change, max(3, self._third))
        return Membership.of(pool).pool

    def stand_ins(self) -> Pool:
        """Predictions that differ from each other as those of reruns of the shipped model would."""
        pool = Membership.of(self.pool).pool
        if self.shipment.strategy == "central" and self.change == "seed":
            nearest = np.argsort(distances(pool).mean(axis=1))[: max(2, round(len(pool) / 3))]
            return pool.only([pool.members[m] for m in nearest])
        members, materials, variance = self._twins_members()
        twin = ship(members, select(members), self.shipment.strategy, materials)[0]
        with isolated(materials.seed):
            own, other = (
                predict_outputs(s.model, self._holdout[0], pool.classes)
                for s in (self.shipment, twin)
            )
        if self.shipment.strategy != "central":
            other = own + self._shrinkage(other - own, variance, pool) * (other - own)
        kind = "probabilities" if pool.classes else "values"
        pair = Pool([own, other], None, kind, pool.classes or None, groups=pool.groups)
        return pair.using(pool.threshold, pool.positive)

    def _twins_members(self) -> tuple[Pool, DistillationInputs, float]:
        """With their materials, and the variance of their mean's offset from the pool's, over v."""
        healthy, third = self._healthy, self._third
        materials = replace(self.materials, seed=self._seed)
        if self.change == "seed" and len(healthy) >= _FEWEST_TO_SPLIT:
            others = [name for name in healthy if name != self.selection.name]
            return self.pool.only(others[:third]), materials, 1 / third - 1 / len(healthy)
        y = self.y
        if self.change == "subsample":
            rows = Draw(self._seed, _TWINS_SHARE).rows(len(y))
            materials, y = replace(materials, X=take_rows(materials.X, rows)), y[rows]
        members = self._train(materials.X, y, str(self.pool.varied), third)
        return members, materials, 1 / third + 1 / len(healthy)

    def _shrinkage(self, difference: Array, variance: float, pool: Pool) -> float:
        """The factor that takes out of the twin's difference what is due to its fewer members."""
        wanted, observed = 2 / len(self._healthy), np.square(difference).mean()
        if variance <= wanted or not observed:
            return 1.0
        student = self.shipment.student
        pools_weight = 1 - (student.anchor_weight or 0) if student else 1
        excess = (variance - wanted) * pools_weight**2 * spread_of(pool).estimates["variance"].value
        return float(np.sqrt(max(1 - excess / observed, wanted / variance)))

    def _train(self, X: Any, y: Array, vary: str, n: int) -> Pool:
        pool = self.pool
        return train(
            self.recipe,
            X,
            y,
            self._holdout,
            n,
            vary,
            self._seed,
            self.n_jobs,
            threshold=pool.threshold,
            positive=pool.positive,
            metric=pool.metric,
            groups=pool.groups,
        )

    @property
    def _holdout(self) -> tuple[Any, Any]:
        assert self.materials.holdout is not None
        return self.materials.holdout

    @property
    def _healthy(self) -> list[str]:
        return [name for name in self.pool.members if name not in self.selection.left_out]

    @property
    def _third(self) -> int:
        return max(2, len(self._healthy) // 3)

    @property
    def _seed(self) -> int:
        return derive_seed(self.materials.seed, 3, 1)


def noise_of(plain: Pool, stand_ins: Pool, shipment: StrategyResult) -> tuple[Noise, Noise]:
    """Of a plain fit and of the shipped model.

    The stand-ins are too few to show how pairs of reruns vary, so the plain fits do.
    """
    pairs = Pairs.of(plain)
    name = "the central member" if shipment.strategy == "central" else shipment.name
    shipped = Noise.between(Pairs.of(stand_ins), f"reruns of {name}", plain.varied, pairs.variation)
    return Noise.between(pairs, "plain fits", plain.varied), shipped
