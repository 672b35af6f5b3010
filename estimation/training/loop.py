"""The training loop. Its steps depend on the recipe alone, so an interrupt changes nothing."""

import copy
import math
import platform
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.networks import storage
from radiosurvey.estimation.estimators.networks.card import Card, Check, Recipe
from radiosurvey.estimation.estimators.table import network_class
from radiosurvey.estimation.training.examples import Examples
from radiosurvey.estimation.training.optimiser import Optimiser

# Yields where a finished model is to be written. The checkpoint stays until that has succeeded.
Delivery = Callable[[Card], AbstractContextManager[Path]]
_VALIDATION_BATCHES, _WARM_UP_STEPS = 16, 30
_AVERAGING = 0.995
_STALLS_TO_HALVE = 3
_LEAST_PROGRESS = 5e-4  # As a share of the validation loss: about 0.001 dB in 4 dB.


@dataclass(frozen=True)
class Budget:
    """When training stops, and how often it is validated."""

    minutes: float = 30.0
    steps: int | None = None
    check_every: int = 200  # Steps between validations and checkpoints.
    patience: int = 10  # Checks without progress.
    restart: bool = False  # Rather than refuse the checkpoint of another recipe.


def checkpoint_of(output: Path) -> Path:
    """Return the path of the checkpoint that belongs to a model file."""
    return output.with_name(f"{output.name}.checkpoint")


class Trainer:
    """Trains a network from the weights `start` or from a checkpoint if there is one.

    What is validated and saved is a running average of the weights, so that a run may end at any
    step without a falling rate to prepare for it.
    """

    def __init__(
        self, card: Card, output: Path, budget: Budget, start: dict[str, Tensor] | None
    ) -> None:
        self._budget = budget
        self._card, self._output, self._recipe = card, output, card.recipe
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(card.recipe.seed)
            network = network_class(card.recipe.design.name).build(card.recipe.design)
        if start:  # Layers of another size, as for other frequencies, start afresh.
            own = network.state_dict()
            network.load_state_dict(
                own | {name: start[name] for name in own if start[name].shape == own[name].shape}
            )
        self._network = network.to(self._device)
        self._average, self._best = (
            copy.deepcopy(network).requires_grad_(False).eval() for _ in "ab"
        )
        self._optimiser = Optimiser(network)
        self._curve: list[Check] = []
        if checkpoint_of(output).exists():
            self._resume(checkpoint_of(output))

    def run(
        self,
        examples: Examples,
        held_out: Examples,
        progress: Callable[[float, Check], None],
        deliver: Delivery | None = None,
    ) -> Card:
        """Train until the budget is spent or validation stalls, and save the best weights.

        It returns their card. `progress` gets the share of the budget used, and the latest check.
        """
        budget, step, started = self._budget, 0, time.monotonic()
        self._processor_started = time.process_time()
        if self._curve:
            step, started = self._curve[-1].step, started - self._curve[-1].seconds
            self._processor_started -= self._curve[-1].processor_seconds or 0
        rng = np.random.default_rng([self._recipe.seed, 0])
        validation = [self._batch(held_out, rng) for _ in range(_VALIDATION_BATCHES)]
        errors: list[float] = []
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            while True:
                seconds = time.monotonic() - started
                used = max(seconds / 60 / budget.minutes, step / (budget.steps or math.inf))
                if not self._curve or (errors and (step % budget.check_every == 0 or used >= 1)):
                    self._check(validation, step, seconds, errors)
                    errors.clear()
                progress(min(used, 1), self._curve[-1])
                if (used >= 1 and step) or self._stalls()[-1] >= budget.patience:
                    return self._finish("the budget" if used >= 1 else "early stopping", deliver)
                step += 1
                errors.append(self._step(examples, step))

    def _step(self, examples: Examples, step: int) -> float:
        halvings = sum(count % _STALLS_TO_HALVE == 0 for count in self._stalls() if count)
        rate = self._recipe.rate * min(1, step / _WARM_UP_STEPS) / 2**halvings
        self._optimiser.param_groups[0]["lr"] = rate
        batch = self._batch(examples, np.random.default_rng([self._recipe.seed, step]))
        loss, squared_db2 = self._network.assess(batch)
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        self._optimiser.step()
        blend = get_ema_multi_avg_fn(min(_AVERAGING, 1 - 10 / (step + 9)))  # type: ignore[no-untyped-call]
        blend([*self._average.parameters()], [*self._network.parameters()], None)
        if not loss.isfinite():  # This waits for a GPU, so it comes last.
            raise InputError(f"Training diverged at step {step}; try a lower --rate, with --force.")
        return squared_db2.item()

    def _check(
        self, validation: list[dict[str, Tensor]], step: int, seconds: float, errors: list[float]
    ) -> None:
        loss, squared_db2 = torch.tensor([self._average.assess(b) for b in validation]).mean(0)
        self._curve.append(
            Check(
                step=step,
                seconds=round(seconds, 1),
                processor_seconds=round(time.process_time() - self._processor_started, 1),
                training_db=round(math.sqrt(np.mean(errors)), 4) if errors else None,
                validation_db=round(math.sqrt(squared_db2), 4),
                validation_loss=float(loss),
            )
        )
        if self._curve[-1] is min(self._curve, key=lambda check: check.validation_loss):
            self._best.load_state_dict(self._average.state_dict())
        if step:
            tensors = self._copies().state_dict()
            for number, state in self._optimiser.state_dict()["state"].items():
                tensors |= {f"adam.{number}.{name}": value for name, value in state.items()}
            card = self._card.model_copy(update={"curve": tuple(self._curve)})
            storage.write(checkpoint_of(self._output), card, tensors)

    def _resume(self, path: Path) -> None:
        saved = storage.read_card(path)
        if saved.recipe != self._recipe:
            if self._budget.restart:
                return
            changed = [
                f
                for f in Recipe.model_fields
                if getattr(saved.recipe, f) != getattr(self._recipe, f)
            ]
            raise InputError(
                f"{path} is from an interrupted run that differs in {', '.join(changed)}; "
                "repeat that command to resume it, or pass --force to start afresh."
            )
        tensors, adam = storage.read_tensors(path), self._optimiser.state_dict()
        for key in [key for key in tensors if key.startswith("adam.")]:
            _, number, name = key.split(".")
            adam["state"].setdefault(int(number), {})[name] = tensors.pop(key)
        self._copies().load_state_dict(tensors)
        self._optimiser.load_state_dict(adam)
        self._curve = list(saved.curve)

    def _finish(self, stopped_by: str, deliver: Delivery | None) -> Card:
        hardware = (
            torch.cuda.get_device_name()
            if self._device.type == "cuda"
            else f"{torch.get_num_threads()} CPU thread(s), {platform.machine()}"
        )
        facts = {"curve": tuple(self._curve), "stopped_by": stopped_by, "hardware": hardware}
        card = self._card.model_copy(update=facts)
        with deliver(card) if deliver else nullcontext(self._output) as path:
            storage.write(path, card, self._best.state_dict())
        checkpoint_of(self._output).unlink(missing_ok=True)
        return card

    def _stalls(self) -> list[int]:
        """At each check, how many have passed since the last one that made progress."""
        stalls, mark = [0], self._curve[0].validation_loss
        for check in self._curve[1:]:
            progressed = check.validation_loss < mark * (1 - _LEAST_PROGRESS)
            stalls.append(0 if progressed else stalls[-1] + 1)
            mark = check.validation_loss if progressed else mark
        return stalls

    def _copies(self) -> torch.nn.Module:
        return torch.nn.ModuleList([self._network, self._average, self._best])

    def _batch(self, examples: Examples, rng: np.random.Generator) -> dict[str, Tensor]:
        drawn = examples(rng, self._recipe.batch)
        arrays = {name: np.array([e[name] for e in drawn], np.float32) for name in drawn[0]}
        return {
            name: torch.from_numpy(array).to(self._device, non_blocking=True)
            for name, array in arrays.items()
        }
