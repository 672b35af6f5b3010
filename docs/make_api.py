"""Writes docs/api.md from the docstrings. Usage: .venv/bin/python docs/make_api.py"""

import inspect
import re
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

import radiosurvey
from radiosurvey.estimation.estimators.base import MapEstimator
from radiosurvey.estimation.estimators.table import ESTIMATORS

PAGE = Path(__file__).with_name("api.md")
_WIDTH = 100
_INTRODUCTION = """\
# API reference

<!-- docs/make_api.py writes this page. Change the docstrings, and run it again. -->

Every public name of `radiosurvey`. [Python](python.md) shows them in use. A path may be a string
or a `Path`. `radiosurvey.__version__` is the release, as a string."""


def page() -> str:
    """Return the whole reference as Markdown."""
    public = {n: getattr(radiosurvey, n) for n in sorted(radiosurvey.__all__) if n[0] != "_"}
    functions = {name: item for name, item in public.items() if not inspect.isclass(item)}
    classes = {name: item for name, item in public.items() if inspect.isclass(item)}
    index = [f"| [`{n}`](#{n.lower()}) | {_summary(i)} |" for n, i in (functions | classes).items()]
    parts = [_INTRODUCTION, "\n".join(["| Name | Summary |", "|---|---|", *index]), "## Functions"]
    for name, function in functions.items():
        parts += [f"### `{name}`", _signature(f"radiosurvey.{name}", function), *_text(function)]
    parts.append("## Classes")
    for name, kind in classes.items():
        parts += _class(name, kind)
    parts += ["## Estimators", "`radiosurvey.estimator` returns these."]
    parts += _class("MapEstimator", MapEstimator)
    for name, kind in ESTIMATORS.items():
        parts += _estimator(name, kind)
    return "\n\n".join(parts) + "\n"


def _class(name: str, kind: type) -> Iterator[str]:
    yield f"### `{name}`"
    if bases := [base.__name__ for base in kind.__bases__ if base.__name__ in radiosurvey.__all__]:
        yield f"Derives from [`{bases[0]}`](#{bases[0].lower()})."
    yield from _text(kind)
    if issubclass(kind, Enum):
        yield "Members: " + ", ".join(f"`{member}`" for member in kind.__members__) + "."
    yield from _members(name, kind)


def _estimator(name: str, kind: type) -> Iterator[str]:
    """Its settings, which a base class may document, and any ways of fitting that it adds."""
    yield from (f'### `"{name}"`', _signature("radiosurvey.estimator", kind, f'"{name}"'))
    yield from _text(kind)
    documented = [base for base in kind.__mro__ if _is_ours(base) and "Parameters\n" in _doc(base)]
    if documented and documented[0] is not kind:
        yield from list(_text(documented[0]))[1:]
    for key in (key for key in vars(kind) if key.startswith("fit")):
        yield from _method(name, key, getattr(kind, key))


def _members(name: str, kind: type) -> Iterator[str]:
    """The properties and then the methods that a class adds to its public bases."""
    public = [base for base in kind.__bases__ if base.__name__ in radiosurvey.__all__]
    parts = [kind] if public else list(filter(_is_ours, reversed(kind.__mro__)))
    own = {key: getattr(kind, key) for part in parts for key in vars(part) if key[0] != "_"}
    properties = {k: v for k, v in own.items() if isinstance(v, property | cached_property)}
    if lines := [f"- `{key}`: {_summary(item)}" for key, item in properties.items()]:
        yield from ("**Properties**", "\n".join(lines))
    for key, item in own.items():
        if inspect.isroutine(item) and key not in properties and _is_ours(item):
            yield from _method(name, key, item)


def _method(owner: str, name: str, method: Callable[..., object]) -> list[str]:
    return [f"#### `{owner}.{name}`", _signature(name, method), *_text(method)]


def _is_ours(item: Any) -> bool:
    """Some classes also have bases and methods from libraries."""
    return str(item.__module__).startswith("radiosurvey.")


def _signature(name: str, function: Callable[..., object], *first: str) -> str:
    """The call with its defaults. The docstring gives the types, in words."""
    arguments = list(first)
    for key, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in arguments:
            arguments.append("*")
        if parameter.default is not parameter.empty:
            default = "..." if callable(parameter.default) else repr(parameter.default)
            arguments.append(f"{key}={default}")
        elif key != "self":
            arguments.append(f"**{key}" if parameter.kind is parameter.VAR_KEYWORD else key)
    lines = [f"{name}("]
    for argument in arguments:
        if len(lines[-1]) + len(argument) >= _WIDTH:
            lines.append("    ")
        lines[-1] += f"{argument}, "
    call = "\n".join(line.rstrip() for line in lines).removesuffix(",")
    return f"```\n{call})\n```"


def _doc(item: Any) -> str:
    """Its own docstring. A class without one has that of its module."""
    text = item.__doc__ or (inspect.getmodule(item).__doc__ if inspect.isclass(item) else "")
    return inspect.cleandoc(text or "")


def _summary(item: Any) -> str:
    return " ".join(_doc(item).split("\n\n")[0].split())


def _text(item: Any) -> Iterator[str]:
    """A docstring in NumPy's style, with each section as a list."""
    opening, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", _doc(item), flags=re.MULTILINE)
    yield opening.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.split(r"\n+(?=\S)", body.strip())
        yield from (f"**{title}**", "\n".join(map(_entry, entries)))


def _entry(entry: str) -> str:
    heading, _, description = entry.partition("\n")
    names, colon, kind = heading.partition(" : ")
    label = ", ".join(f"`{name}`" for name in names.split(", ")) + f" ({kind})" if colon else names
    return f"- {label}: {' '.join(description.split())}" if description else f"- {label}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
