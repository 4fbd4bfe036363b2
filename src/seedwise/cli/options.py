"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DECIDING, READING = "Deciding and scoring", "Reading the files"

Json = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what an earlier run wrote.")]
Page = Annotated[Path | None, Option(help="A page to write, with the plot.")]

AllowPickle = Annotated[
    bool, Option("--allow-pickle", help="Open a pickled model, which runs code from it.")
]

Threshold = Annotated[
    float | None,
    Option(help="Decide for the positive class from this score up.", rich_help_panel=DECIDING),
]
Positive = Annotated[
    str | None,
    Option(help="The positive class; of two, the one that sorts last.", rich_help_panel=DECIDING),
]
Metric = Annotated[
    str | None,
    Option(help="Any scikit-learn scorer's name, such as roc_auc.", rich_help_panel=DECIDING),
]
Decimal = Annotated[
    str | None,
    Option(help="The decimal mark of numbers such as 1,234.", rich_help_panel=READING),
]
Sheet = Annotated[
    str | None,
    Option(help="The sheet to read, where a workbook has several.", rich_help_panel=READING),
]

Files = Annotated[
    list[Path],
    Argument(help="Saved predictions: files, patterns, a folder, a pool or a run folder."),
]
Truth = Annotated[str | None, Option(help="The file, or the column, of true targets.")]
Kind = Annotated[
    str | None,
    Option(help="probabilities, logits, labels, multilabel or values.", rich_help_panel=READING),
]
Classes = Annotated[
    str | None,
    Option(help="The class of each column, separated by commas.", rich_help_panel=READING),
]
Id = Annotated[str | None, Option(help="The column that names the rows.", rich_help_panel=READING)]
ByPosition = Annotated[
    bool, Option("--by-position", help="Join rows by position, not id.", rich_help_panel=READING)
]
Columns = Annotated[
    list[str] | None,
    Option("--column", help="A column of predictions; repeat, or use *.", rich_help_panel=READING),
]
TruthColumn = Annotated[
    str | None, Option(help="The column to take from the truth file.", rich_help_panel=READING)
]


def split(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip() for name in names.split(",")]
