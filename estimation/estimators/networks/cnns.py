"""The networks of Shrestha, Ha, Viet and Romero (arXiv 2310.11036)."""

from pathlib import Path
from typing import TYPE_CHECKING

from radiosurvey.estimation.estimators.base import Uses
from radiosurvey.estimation.estimators.kernel_ridge import KernelRidge
from radiosurvey.estimation.estimators.kriging import Kriging
from radiosurvey.estimation.estimators.neighbours import KNearest
from radiosurvey.estimation.estimators.networks.base import Training
from radiosurvey.estimation.estimators.networks.card import Design
from radiosurvey.estimation.estimators.networks.grid_estimator import GridEstimator

if TYPE_CHECKING:
    from torch import nn


class Cnn1(GridEstimator):
    """A wide autoencoder, with uncertainty. It needs a `model` file from `train`."""

    name = "cnn1"
    gives_std, training = True, Training(rate=3e-4)

    @staticmethod
    def layers(inputs: int, design: Design) -> "nn.Module":
        """Make the layers, for pictures of `inputs` channels."""
        from radiosurvey.estimation.estimators.networks.convolutions import cnn1

        return cnn1(inputs)


class Cnn2(GridEstimator):
    """Two U-Nets in a row. It comes trained on the published USRP flights."""

    name, shipped = "cnn2", Path(__file__).with_name("cnn2.safetensors")
    training = Training(rate=1e-3)

    @staticmethod
    def layers(inputs: int, design: Design) -> "nn.Module":
        """Make the layers, for pictures of `inputs` channels."""
        from radiosurvey.estimation.estimators.networks.convolutions import TwoUNets

        return TwoUNets(inputs)


class Cnn3(GridEstimator):
    """A U-Net, with uncertainty. It comes trained on the published USRP flights."""

    name, shipped = "cnn3", Path(__file__).with_name("cnn3.safetensors")
    gives_std, training = True, Training(rate=1e-3)

    @staticmethod
    def layers(inputs: int, design: Design) -> "nn.Module":
        """Make the layers, for pictures of `inputs` channels."""
        from radiosurvey.estimation.estimators.networks.convolutions import UNet

        return UNet(inputs)

    @classmethod
    def std_layers(cls, inputs: int, design: Design) -> "nn.Module":
        """Make a narrower U-Net, which estimates the uncertainty."""
        from radiosurvey.estimation.estimators.networks.convolutions import UNet

        return UNet(inputs, design.uncertainty_filters)


class Cnn4(GridEstimator):
    """A narrow autoencoder. It needs a `model` file from `train`."""

    name = "cnn4"

    @staticmethod
    def layers(inputs: int, design: Design) -> "nn.Module":
        """Make the layers, for pictures of `inputs` channels."""
        from radiosurvey.estimation.estimators.networks.convolutions import autoencoder

        return autoencoder(inputs)


class Frade(GridEstimator):
    """A U-Net fed also with three classical maps. It comes trained, on published USRP flights."""

    name, shipped = "frade", Path(__file__).with_name("frade.safetensors")
    uses = Uses(every_reading=True, grid=True)
    training = Training(rate=1e-3, helpers=(KNearest, Kriging, KernelRidge))

    @staticmethod
    def layers(inputs: int, design: Design) -> "nn.Module":
        """Make the layers, for pictures of `inputs` channels."""
        from radiosurvey.estimation.estimators.networks.convolutions import UNet

        return UNet(inputs)
