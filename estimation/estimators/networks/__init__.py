"""The learned estimators. Everything in here but this file may import PyTorch."""

from importlib.util import find_spec

from radiosurvey.acquisition.core.errors import InputError

NETWORKS = ("cnn1", "cnn2", "cnn3", "cnn4", "frade", "autoencoder", "hybrid")


def require_torch(what: str) -> None:
    if not (find_spec("torch") and find_spec("safetensors")):
        raise InputError(f"{what} needs PyTorch; in the clone, run: pip install '.[deep]'")
