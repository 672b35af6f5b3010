"""Renders the self-contained HTML pages. Each template extends templates/base.html."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from radiosurvey.acquisition import __version__


def render(template: str, **values: Any) -> str:
    """Fill a template of templates/. Text is escaped, and `picture | data_url` embeds a PNG."""
    return _environment().get_template(template).render(version=__version__, **values)


def data_url(content: bytes, kind: str = "image/png") -> str:
    """Write a file's content as an address that needs no request."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("radiosurvey.figures"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["data_url"] = data_url
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
