"""Models and checkpoints as safetensors files, which hold no code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file, write_bytes
from radiosurvey.estimation.estimators.networks.card import Card, Design
from radiosurvey.estimation.estimators.networks.compact import unpacked
from radiosurvey.estimation.estimators.networks.network import Network

Builder = Callable[[Design], Network]
FORMAT, FORMAT_VERSION = "radiosurvey-model", 2
_MAX_BYTES = 4_000_000_000
_WHAT = "a model (.safetensors) from `radiosurvey train`"


def write(path: Path, card: Card, tensors: dict[str, Tensor]) -> None:
    """Save tensors with their card, atomically."""
    metadata = {"format": FORMAT, "format_version": str(FORMAT_VERSION)}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(path, save(tensors, metadata | {"card": card.model_dump_json()}))


def read_card(path: Path) -> Card:
    """Read the card of a model or checkpoint, and refuse any other file."""
    require_file(path, _WHAT, _MAX_BYTES)
    with _reading(path), safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
        if metadata.get("format") != FORMAT:
            raise InputError(f"{path} is someone else's safetensors file; expected {_WHAT}.")
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer radiosurvey; upgrade to read it.")
        return Card.model_validate_json(metadata["card"])


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read all tensors of a model or checkpoint, by name."""
    with _reading(path):
        return unpacked(load_file(path))


def load_model(path: Path, name: str, build: Builder) -> tuple[Card, Network]:
    """Read a model of the network `name`, ready to predict. Callers share one cached copy."""
    require_file(path, _WHAT, _MAX_BYTES)
    return _load(path.resolve(), path.stat().st_mtime_ns, name, build)


@lru_cache(10)
def _load(path: Path, modified_ns: int, name: str, build: Builder) -> tuple[Card, Network]:
    card = read_card(path)
    if card.recipe.design.name != name:
        raise InputError(f"{path} holds a model of {card.recipe.design.name}, not of {name}.")
    with _reading(path):
        with torch.device("meta"):
            network = build(card.recipe.design)
        network.load_state_dict(read_tensors(path), assign=True)
    if not all(weights.isfinite().all() for weights in network.parameters()):
        raise InputError(f"{path} holds weights that are not numbers; train it again.")
    return card, network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, ValidationError, KeyError, RuntimeError):
        raise InputError(
            f"{path} is cut short, damaged or of another kind; expected {_WHAT}."
        ) from None
