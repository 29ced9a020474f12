"""The two networks, and one training run of either."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import nn

from shufflecheck.experiments.images import DATA_SETS, read_images
from shufflecheck.experiments.study import Curves, Setting
from shufflecheck.optim import MethodOptimizer
from shufflecheck_problems.errors import InputError

_EVALUATION_BATCH = 500
# Layers draw their weights from one global generator, and a cluster's worker has several threads.
_SEEDING = threading.Lock()


def lenet_300_100() -> nn.Module:
    hidden = [nn.Linear(784, 300), nn.ReLU(), nn.Linear(300, 100), nn.ReLU()]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(100, 10))


def lenet_5() -> nn.Module:
    # Pooling and ReLU commute, and this way round there are a quarter as many ReLUs.
    features = [nn.Conv2d(3, 6, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU()]
    hidden = [nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()]
    return nn.Sequential(*features, nn.Flatten(), *hidden, nn.Linear(84, 10))


NETWORKS = {"LeNet-300-100": lenet_300_100, "LeNet-5": lenet_5}


def validate_device(device: str) -> None:
    try:
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot compute on the device {device!r}: {str(error).splitlines()[0]}") from None


def _evaluate(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> tuple[float, float]:
    """The mean loss and the accuracy."""
    with torch.no_grad():
        logits = torch.cat([model(part) for part in torch.split(images, _EVALUATION_BATCH)])
        return nn.functional.cross_entropy(logits, labels).item(), (logits.argmax(1) == labels).float().mean().item()


@dataclass(frozen=True)
class NetworkTrainer:
    """Each process reads the images itself, once: they are too large to send with every run."""

    data_set: str
    path: Path
    samples: int
    digest: str
    device: str
    objective = "loss"

    @property
    def key(self) -> str:
        return f"{self.data_set} {self.digest} {self.samples} {self.device} torch {torch.__version__}"

    def __call__(self, setting: Setting, seed: int, tuning: bool) -> Curves:
        images, labels, test_images, test_labels = _tensors(self)
        with _SEEDING, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = NETWORKS[DATA_SETS[self.data_set].network]().to(self.device)
        steps = len(images) / setting.batch
        optimizer = MethodOptimizer(
            model.parameters(), setting.method, setting.lr, beta=setting.beta, steps_per_epoch=steps
        )
        rng = np.random.default_rng(seed)
        losses: list[float | None] = [None] * (setting.epochs + 1)
        if not tuning:
            losses[0] = _evaluate(model, images, labels)[0]
        for epoch in range(1, setting.epochs + 1):
            order = torch.tensor(rng.permutation(len(images)), device=self.device)
            for batch in torch.split(order, setting.batch):
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
                torch.autograd.backward(loss)
                optimizer.step()
            if not loss.isfinite():
                break
            if not tuning or epoch > setting.epochs - setting.tail:
                losses[epoch] = _evaluate(model, images, labels)[0]
        tested = not tuning and len(test_images) > 0
        accuracy = _evaluate(model, test_images, test_labels)[1] if tested else None
        return Curves(measures={"loss": losses, "accuracy": [accuracy]})


@lru_cache(maxsize=1)
def _tensors(trainer: NetworkTrainer) -> tuple[torch.Tensor, ...]:
    """Images and labels, to train and to test. Each channel is standardised on the training images."""
    data = read_images(trainer.data_set, trainer.path)
    if data.digest != trainer.digest:
        raise InputError(f"{trainer.path} changed while the experiment ran")
    data = data.subset(trainer.samples)
    # Stored by pixel, not by channel: pooling is then more than twice as fast on a CPU.
    train, test = (torch.tensor(x).float().permute(0, 3, 1, 2) for x in (data.x_train, data.x_test))
    deviation, mean = torch.std_mean(train, dim=(0, 2, 3), keepdim=True)
    train, test = (x.sub_(mean).div_(deviation.clamp(min=1)) for x in (train, test))
    tensors = train, torch.tensor(data.y_train), test, torch.tensor(data.y_test)
    return tuple(tensor.to(trainer.device) for tensor in tensors)
