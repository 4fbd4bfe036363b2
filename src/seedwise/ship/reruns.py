"""How much the shipped model would change if the whole run were repeated with other seeds.

A third of the members differs from the whole pool by as much as a second pool would: both gaps
have twice the variance of the pool's mean. So a twin made from a third stands in for a rerun.
For the central member, the third of the members that lie nearest the mean stand in for reruns.
"""

from typing import Any

import numpy as np

from seedwise.core.pool import Pool
from seedwise.learners.settings import derived_seed
from seedwise.measure.distances import distances
from seedwise.measure.noise import Noise
from seedwise.ship.classroom import Classroom, guarded
from seedwise.ship.strategy import Shipment
from seedwise.ship.teacher import Teacher, answers


def rerun_noise(shipment: Shipment, pool: Pool, room: Classroom | None, X: Any) -> Noise:
    """Measured on ``X``, the pool's own rows. For a student this trains a second one."""
    if shipment.strategy == "central":
        nearest = np.argsort(distances(pool).mean(axis=1))[: max(2, round(len(pool) / 3))]
        rivals = Pool(
            pool.predictions[nearest], None, pool.kind, pool.classes or None, groups=pool.groups
        )
        return Noise.between(
            rivals.using(pool.threshold, pool.positive), "reruns of the central member"
        )
    models = room.teacher.models if room else shipment.model.estimators_
    others = [model for model in models if room is None or model is not room.member]
    third = Teacher(others[: max(1, round(len(models) / 3))], pool.classes)
    if room is None or shipment.student is None:
        twin = third.ask(X)[0]
    else:
        start = (
            room.anchor.model if room.anchor and shipment.student.start == "anchor" else others[-1]
        )
        seed = derived_seed(room.materials.seed, 3)
        with guarded(seed):
            teaching = room.teaching(start)
            assert teaching is not None
            taught = room.teach(start, teaching, Teacher(third.models, room.classes), seed)
        twin = answers(taught, X, pool.classes)
    pair = Pool(
        [answers(shipment.model, X, pool.classes), twin],
        kind="probabilities" if pool.classes else "values",
        classes=pool.classes or None,
        groups=pool.groups,
    )
    return Noise.between(pair.using(pool.threshold, pool.positive), f"reruns of {shipment.name}")
