"""Claim (Theisen et al. 2023): language models fine-tuned on small sets interpolate, and gain
little from ensembling. Beside it: is the central member, a soup or a student steadiest?

sentence-transformers/all-MiniLM-L6-v2 is fine-tuned with 5 seeds, 4 times over, on 320 sentences of
``text/sentences.csv.gz`` in the data folder: UCI's Sentiment Labelled Sentences (Kotzias et al.
2015), with the columns ``text`` and ``target``. Another 200 choose, and 1,000 test.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import torch
import transformers
from joblib import Parallel, delayed

import seedwise as sw

from studies import common

NAME = "sentence-transformers/all-MiniLM-L6-v2"
MEMBERS, REPEATS = 5, 4
RECIPE = {
    "epochs": 4,
    "batch_size": 16,
    "optimizer": partial(torch.optim.AdamW, lr=1e-4, fused=True),
    "scheduler": lambda optimiser, steps: transformers.get_linear_schedule_with_warmup(
        optimiser, steps // 10, steps
    ),
}


def build():
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.AutoModelForSequenceClassification.from_pretrained(NAME, num_labels=2)


def sentences(folder, tokeniser):
    """Each part in batches of like length, which saves padding."""
    table = (
        pd.read_csv(folder / "text/sentences.csv.gz")
        .drop_duplicates("text")
        .sample(frac=1, random_state=0)
    )
    for start, end in ((0, 320), (320, 520), (520, 1520)):
        part = table[start:end].sort_values("text", key=lambda text: text.str.len())
        yield [
            {
                **tokeniser([*rows.text], padding=True, truncation=True, max_length=32),
                "labels": [*rows.target],
            }
            for rows in (part[i : i + 40] for i in range(0, len(part), 40))
        ]


def repeat(folder, seed):
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    tokeniser = transformers.AutoTokenizer.from_pretrained(NAME)
    training, validation, test = sentences(folder, tokeniser)
    pool = sw.torch.train(build, training, validation, MEMBERS, seed=seed, n_jobs=1, **RECIPE)
    soup = sw.torch.soup(pool, training, validation)
    student = sw.torch.distill(pool, training, mask_token=tokeniser.mask_token_id, seed=seed)
    members, others = (sw.torch.pool(models, test) for models in (pool, [soup, student]))
    answers = {
        "central member": members.predictions[sw.select(pool).index],
        "soup": others.predictions[0],
        "student": others.predictions[1],
        "ensemble": members.predictions.mean(axis=0),
    }
    return members, answers, sw.ensemble_gain(sw.torch.pool(pool, training)).error


def main():
    arguments = common.options(__doc__)
    pools, answers, training_errors = zip(
        *Parallel(-1)(delayed(repeat)(arguments.data, r) for r in range(REPEATS)), strict=True
    )
    rows = {"one run": np.concatenate([pool.predictions for pool in pools])}
    rows |= {name: [found[name] for found in answers] for name in answers[0]}
    print(f"{'':<16}variance   flips (95% interval)   accuracy")
    for name, runs in rows.items():
        found = sw.stability(sw.Pool(runs, pools[0].y), metric="accuracy")
        low, high = found.intervals["flip_rate"]
        print(
            f"{name:<16}{found.variance:8.1e}{found.flip_rate:8.1%} "
            f"({low:.1%} to {high:.1%}){found.score:11.1%}"
        )
    print()
    error = np.mean(training_errors)
    common.verdict("They interpolate", f"a training error of {error:.1%}", error < 0.01)
    der, eir = np.mean([(gain.der, gain.eir) for gain in map(sw.ensemble_gain, pools)], axis=0)
    common.verdict("They gain little", f"DER {der:.2f} and EIR {eir:.2f}", der < 1 and eir < 0.15)


if __name__ == "__main__":
    main()
