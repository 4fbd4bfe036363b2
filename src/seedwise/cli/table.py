"""The options by which ``fit`` and ``audit`` read a table and train on it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from seedwise.cli.options import READING

TRAINING = "Training"


def _reading(text: str) -> Any:
    return Option(help=text, rich_help_panel=READING)


def training(text: str, *names: str, **limits: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=TRAINING, **limits)


Data = Annotated[Path, Argument(help="The table to learn from: CSV or Parquet.")]
Target = Annotated[str, Option(help="The column to predict.")]
Model = Annotated[
    str | None,
    Option(
        help="mlp, boosting, forest, linear, xgboost, lightgbm, catboost, module:function.",
        show_default="mlp",
    ),
]
Members = Annotated[int, training("How many members to train.", "--n", "-n", min=2)]
Seed = Annotated[int, training("Fixes the whole run.", min=0)]
Jobs = Annotated[int | None, training("Cores to use. The result is the same for any.")]
Holdout = Annotated[float, training("The share of rows on which models are compared.")]
Task = Annotated[str | None, _reading("classification or regression, if misjudged.")]
Id = Annotated[str | None, _reading("The column that names rows and splits them.")]
Group = Annotated[str | None, _reading("Rows that share this column stay on one side.")]
Drop = Annotated[list[str] | None, _reading("A column not to learn from; repeatable.")]
Text = Annotated[list[str] | None, _reading("A column to read as categories; repeatable.")]
