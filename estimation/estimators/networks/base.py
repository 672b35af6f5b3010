"""What the learned estimators share: their model file, and how they are trained."""

from abc import abstractmethod
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.base import MapEstimator
from radiosurvey.estimation.estimators.networks.card import Card, Design

if TYPE_CHECKING:
    from radiosurvey.estimation.estimators.networks.network import Network


@dataclass(frozen=True)
class Training:
    """How a network is trained."""

    rate: float = 2e-3  # The default learning rate.
    options: tuple[str, ...] = ()  # Which of "spectrum", "buildings" and "filters" it takes.
    helpers: tuple[type[MapEstimator], ...] = ()  # Estimators whose maps are further inputs.
    half_target: bool = False  # On flights, a random half of the measured grid points is scored.


class NetworkEstimator(MapEstimator):
    """An estimator whose weights come from a file: `model`, or by default `shipped`."""

    training: ClassVar[Training] = Training()
    shipped: ClassVar[Path | None] = None
    model: str | Path | None

    @classmethod
    @abstractmethod
    def build(cls, design: Design) -> "Network":
        """Make the network, with random weights."""

    @classmethod
    def load(cls, path: str | Path | None) -> tuple[Card, "Network"]:
        """Read a model file of this network, or without a path the shipped one."""
        from radiosurvey.estimation.estimators.networks.storage import load_model

        if not (path := path or cls.shipped):
            raise InputError(
                f"{cls.name} needs a trained model. Make one with `radiosurvey train {cls.name}`, "
                "and pass it as --model FILE, or model= in Python."
            )
        return load_model(Path(path), cls.name, cls.build)

    @property
    def card(self) -> Card:
        """What the model file says about its design, its data and its training."""
        return self.load(self.model)[0]


def require_torch(what: str) -> None:
    """Refuse to go on without PyTorch. `what` names the thing that needs it."""
    if not (find_spec("torch") and find_spec("safetensors")):
        raise InputError(f"{what} needs PyTorch; in the clone, run: pip install '.[deep]'")
