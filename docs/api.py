"""Write api.md from the signatures and docstrings: `make docs`."""

import dataclasses
import inspect
import re
import textwrap
from importlib import import_module
from pathlib import Path

import seedwise as sw
from seedwise.core.results import Record

PAGE = Path(__file__).with_suffix(".md")
MODULES = (sw, sw.torch, sw.criteria, sw.spectra, sw.landscape)
METHODS = ("fit", "predict", "predict_proba", "only", "using", "update", "validated", "result")
METHODS += ("plot", "save", "load", "to_html")
OPENING = """# API reference

<!-- Written by `make docs`. Edit the docstrings. -->

For the commands' options, run `seedwise COMMAND --help`. Bad input raises `sw.InputError`.

Every result is a frozen record, with `verdict` (a few sentences), `findings` (each a `code`, a
`message` and `advice`), `intervals` (95%, by field, with what was `resampled`), `to_dict()` and
`to_json()`. A field that could not be measured is `None`. A table has `to_frame()`.
Where a result has them, `plot(ax=None)` draws it, and `save(path)` writes its page, or JSON if the
name ends in `.json`.
"""


def prose(thing):
    """A docstring as Markdown, without its examples, and with each section as a list."""
    text = inspect.cleandoc(thing.__doc__ or "").partition(">>>")[0].replace("``", "`")
    text = re.sub(r"^Args:\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^Attributes:\n", "It has:\n\n", text, flags=re.MULTILINE)
    text = re.sub(r"^ {4}(\w[\w, ]*):", r"- `\1`:", text, flags=re.MULTILINE)
    return re.sub(r"\n {8}", " ", text).strip()


def call(name, thing):
    signature = inspect.signature(thing)
    given = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    bare = signature.replace(
        parameters=[p for p in given if p.name != "self"], return_annotation=signature.empty
    )
    return f"{name}{bare}"


def methods(cls):
    for name in (name for name in METHODS if hasattr(cls, name)):
        summary = " ".join(prose(getattr(cls, name)).partition("\n\n")[0].split())
        yield f"- `{call('.' + name, getattr(cls, name))}`" + f": {summary}" * bool(summary)


def entry(name, thing, results):
    shown = textwrap.fill(call(name, thing), 100, subsequent_indent="    ")
    yield from (f"### {name}", f"```text\n{shown}\n```", prose(thing))
    if inspect.isclass(thing):
        yield "\n".join(methods(thing))
    elif (result := result_of(thing)) is not None:
        results[result.__name__] = result
        yield f"Returns [{result.__name__}](#{result.__name__.lower()})."


def result_of(function):
    given = inspect.signature(function).return_annotation
    name = getattr(given, "__name__", given)
    return next((cls for cls in Record.__subclasses__() if cls.__name__ == name), None)


def page():
    import_module("seedwise.criteria.networks.solver")  # Its result is otherwise loaded on use.
    parts, results = [OPENING.strip()], {}
    for module in MODULES:
        parts.append(f"## {module.__name__}")
        for name in sorted({*module.__all__} - {"InputError"}, key=str.lower):
            prefix = module.__name__.replace("seedwise", "sw")
            parts += entry(f"{prefix}.{name}", getattr(module, name), results)
    parts.append("## Results")
    for name, result in sorted(results.items()):
        fields = ", ".join(f"`{field.name}`" for field in dataclasses.fields(result)[2:])
        calls = ", ".join(f"`{method}`" for method in METHODS if hasattr(result, method))
        listing = f"Fields: {fields}." + f" Methods: {calls}." * bool(calls)
        parts += [f"### {name}", prose(result).replace("It has:\n\n", ""), listing]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
