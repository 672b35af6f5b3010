"""Models and checkpoints as safetensors files, which hold no code."""

from collections.abc import Iterator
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
from radiosurvey.estimation.estimators.networks import NETWORKS
from radiosurvey.estimation.estimators.networks.attention import Corrector
from radiosurvey.estimation.estimators.networks.card import Card, Design
from radiosurvey.estimation.estimators.networks.grid_network import GridNetwork

Network = GridNetwork | Corrector
FORMAT, FORMAT_VERSION = "radiosurvey-model", 1
_MAX_BYTES = 4_000_000_000
_WHAT = "a model (.safetensors) from `radiosurvey train`"


def build(design: Design) -> Network:
    return Corrector() if design.name == "hybrid" else GridNetwork(design)


def write(path: Path, card: Card, tensors: dict[str, Tensor]) -> None:
    metadata = {"format": FORMAT, "format_version": str(FORMAT_VERSION)}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(path, save(tensors, metadata | {"card": card.model_dump_json()}))


def read_card(path: Path) -> Card:
    require_file(path, _WHAT, _MAX_BYTES)
    with _reading(path), safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
        if metadata.get("format") != FORMAT:
            raise InputError(f"{path} is someone else's safetensors file; expected {_WHAT}.")
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer radiosurvey; upgrade to read it.")
        return Card.model_validate_json(metadata["card"])


def read_tensors(path: Path) -> dict[str, Tensor]:
    with _reading(path):
        return load_file(path)


def load_model(path: str | Path | None, name: str) -> tuple[Card, Network]:
    """Ready to predict, and shared between callers."""
    if path is None:
        raise InputError(
            f"{name} needs a trained model. Make one with `radiosurvey train {name}`, and pass it "
            "as --model FILE, or model= in Python."
        )
    path = Path(path)
    require_file(path, _WHAT, _MAX_BYTES)
    card, network = _load(path.resolve(), path.stat().st_mtime_ns)
    if card.recipe.design.name != name:
        raise InputError(f"{path} holds a model of {card.recipe.design.name}, not of {name}.")
    return card, network


@contextmanager
def predicting() -> Iterator[None]:
    """On one thread, since pictures are small and a study keeps every core busy already."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(threads)


@lru_cache(len(NETWORKS) + 3)
def _load(path: Path, modified_ns: int) -> tuple[Card, Network]:
    card = read_card(path)
    with _reading(path):
        with torch.device("meta"):
            network = build(card.recipe.design)
        network.load_state_dict(load_file(path), assign=True)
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
