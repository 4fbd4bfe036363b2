"""Every public call documents its arguments, result and errors, and has real types."""

import inspect
import re
from typing import Unpack, get_args, get_origin

import griffe
import pytest

import seedwise as sw

PACKAGES = (sw, sw.torch, sw.criteria, sw.spectra, sw.landscape)
PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in PACKAGES
    for name in package.__all__
}
METHODS = ("fit", "predict", "predict_proba", "score", "only", "using", "save", "load")
METHODS += ("update", "validated", "result")
CALLS = PUBLIC | {
    f"{name}.{method}": inspect.unwrap(getattr(cls, method))
    for name, cls in PUBLIC.items()
    if inspect.isclass(cls)
    for method in METHODS
    if getattr(getattr(cls, method, None), "__module__", "").startswith("seedwise")
}
each_call = pytest.mark.parametrize("name", CALLS)


def parameters(call):
    return [p for p in inspect.signature(call).parameters.values() if p.name != "self"]


@each_call
def test_the_docstring_is_complete(name):
    call = CALLS[name]
    parsed = griffe.Docstring(call.__doc__ or "").parse("google", warnings=False)
    sections = {section.kind.value: section.value for section in parsed}
    documented = [entry.name.lstrip("*") for entry in sections.get("parameters", ())]
    assert documented == [parameter.name for parameter in parameters(call)]
    if not inspect.isclass(call):
        assert "returns" in sections or inspect.signature(call).return_annotation in (None, "None")
    if name in PUBLIC and not inspect.isclass(call):
        assert "raises" in sections


@each_call
def test_no_argument_is_untyped_or_hidden(name):
    for parameter in parameters(CALLS[name]):
        if get_origin(parameter.annotation) is Unpack:  # Each typed option must be documented.
            (options,) = get_args(parameter.annotation)
            assert all(f"``{key}``" in CALLS[name].__doc__ for key in options.__annotations__)
        elif parameter.kind is parameter.VAR_KEYWORD:  # Only what goes on to the user's own model.
            assert parameter.name == "fit_params"
        else:
            annotation = inspect.formatannotation(parameter.annotation).strip("'")
            assert not re.fullmatch(r"(Any|Model)( \| None)?|Optional\[Any\]", annotation), (
                parameter
            )
