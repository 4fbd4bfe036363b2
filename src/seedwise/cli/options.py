"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option


def reading(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Reading the files")


def deciding(text: str) -> Any:
    return Option(help=text, rich_help_panel="Deciding and scoring")


def training(text: str, *names: str, **limits: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="Training", **limits)


Json = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what an earlier run wrote.")]
Page = Annotated[Path | None, Option(help="A page to write, with the plot.")]

Accept = Annotated[
    list[str] | None, reading("A column to score although it looks broken; repeatable.")
]

AllowPickle = Annotated[
    bool, Option("--allow-pickle", help="Open a pickled model, which runs code from it.")
]

Threshold = Annotated[float | None, deciding("Decide for the positive class from this score up.")]
Positive = Annotated[str | None, deciding("The positive class; of two, the one that sorts last.")]
Metric = Annotated[str | None, deciding("Any scikit-learn scorer's name, such as roc_auc.")]

Decimal = Annotated[str | None, reading("The decimal mark of numbers such as 1,234.")]
Encoding = Annotated[str | None, reading("That of a text file, such as shift_jis or cp1251.")]
Sheet = Annotated[str | None, reading("The sheet to read, where a workbook has several.")]
