"""The PyTorch baselines: the plain one that a tutorial would give, and the fastest that we could write."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cgan_jax.config import Config

SLOPE = 0.2


def perceptron(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.LeakyReLU(SLOPE),
        nn.Linear(width, width),
        nn.LeakyReLU(SLOPE),
        nn.Linear(width, outputs),
    )


class PlainRun:
    def __init__(self, config: Config, samples: np.ndarray, conditions: np.ndarray, device: str) -> None:
        """`samples` are the run's own, scaled, and their type sets that of the weights."""
        model, train, classes = config.model, config.train, conditions.shape[1]
        self.latent, self.batch_size = model.latent, train.batch_size
        self.samples, self.conditions = torch.tensor(samples, device=device), torch.tensor(conditions, device=device)
        self.generator = perceptron(model.latent + classes, model.width, 24).to(self.samples)
        self.discriminator = perceptron(24 + classes, model.width, 1).append(nn.Sigmoid()).to(self.samples)
        self.generator_adam, self.discriminator_adam = (
            torch.optim.Adam(network.parameters(), train.learning_rate, (train.beta1, train.beta2))
            for network in (self.generator, self.discriminator)
        )
        self.loss, self.ones, self.zeros = (
            nn.BCELoss(),
            *(self.samples.new_full((self.batch_size, 1), v) for v in (1, 0)),
        )

    def step(self, real: Tensor, condition: Tensor, noise: Tensor) -> Tensor:
        def judge(samples: Tensor) -> Tensor:
            return self.discriminator(torch.cat([samples, condition], 1))

        fake = self.generator(torch.cat([noise, condition], 1))
        self.discriminator_adam.zero_grad()
        loss_d = self.loss(judge(real), self.ones) + self.loss(judge(fake.detach()), self.zeros)
        loss_d.backward()
        self.discriminator_adam.step()

        self.generator_adam.zero_grad()
        loss_g = self.loss(judge(fake), self.ones)
        loss_g.backward()
        self.generator_adam.step()
        return torch.stack([loss_g.detach(), loss_d.detach()])

    def epoch(self) -> list[float]:
        """The mean losses. Fetching them waits for the device."""
        losses = []
        for rows in torch.randperm(len(self.samples), device=self.samples.device).split(self.batch_size):
            noise = 2 * torch.rand(len(rows), self.latent, device=self.samples.device) - 1
            losses.append(self.step(self.samples[rows], self.conditions[rows], noise))
        return torch.stack(losses).mean(0).tolist()


class Perceptrons:
    """One perceptron for each run. All weights are views of one tensor, and all gradients of another."""

    def __init__(self, like: Tensor, sizes: list[int], config: Config) -> None:
        runs, train = len(like), config.train
        shapes = [(runs, rows, outputs) for inputs, outputs in pairwise(sizes) for rows in (inputs, 1)]
        lengths = [int(np.prod(shape)) for shape in shapes]
        flat = like.new_empty(sum(lengths))
        flat.grad = torch.zeros_like(flat)
        self.values, self.gradients = (
            [part.view(shape) for part, shape in zip(tensor.split(lengths), shapes, strict=True)]
            for tensor in (flat, flat.grad)
        )
        for k, values in enumerate(self.values):
            values.uniform_(-(sizes[k // 2] ** -0.5), sizes[k // 2] ** -0.5)
        self.adam = torch.optim.Adam(
            [flat], train.learning_rate, (train.beta1, train.beta2), fused=True, capturable=like.is_cuda
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        """The input of each layer, then the output."""
        layers = [x]
        for k in (0, 2, 4):
            x = torch.baddbmm(self.values[k + 1], x, self.values[k])
            layers.append(functional.leaky_relu_(x, SLOPE) if k < 4 else x)
        return layers

    def _below(self, slope: Tensor, layers: list[Tensor], k: int) -> Tensor:
        slope = torch.bmm(slope, self.values[2 * k].mT)
        return torch.ops.aten.leaky_relu_backward(slope, layers[k], SLOPE, True) if k else slope

    def to_inputs(self, layers: list[Tensor], slope: Tensor) -> Tensor:
        for k in (2, 1, 0):
            slope = self._below(slope, layers, k)
        return slope

    def descend(self, layers: list[Tensor], slope: Tensor) -> None:
        for k in (2, 1, 0):
            torch.bmm(layers[k].mT, slope, out=self.gradients[2 * k])
            torch.sum(slope, 1, keepdim=True, out=self.gradients[2 * k + 1])
            slope = self._below(slope, layers, k) if k else slope
        self.adam.step()


class BatchedRuns:
    """The fastest: batched products, gradients by hand, and one fused Adam a network."""

    def __init__(self, config: Config, samples: np.ndarray, conditions: np.ndarray, device: str) -> None:
        """`samples` are scaled, [runs, n, 24], and their type sets that of the weights."""
        model, classes = config.model, conditions.shape[-1]
        self.latent, self.batch_size = model.latent, config.train.batch_size
        self.samples, self.conditions = torch.tensor(samples, device=device), torch.tensor(conditions, device=device)
        self.generator = Perceptrons(self.samples, [model.latent + classes, model.width, model.width, 24], config)
        self.discriminator = Perceptrons(self.samples, [24 + classes, model.width, model.width, 1], config)
        self.signs = self.samples.new_tensor([-1, 1]).repeat_interleave(self.batch_size)[:, None]
        self.graph: torch.cuda.CUDAGraph | None = None

    def step(self, real: Tensor, condition: Tensor, noise: Tensor) -> Tensor:
        size = self.batch_size
        made = self.generator.forward(torch.cat([noise, condition], 2))
        both = torch.cat([torch.cat([real, made[-1]], 1), condition.repeat(1, 2, 1)], 2)
        judged = self.discriminator.forward(both)
        wrong = self.signs * judged[-1]
        self.discriminator.descend(judged, wrong.sigmoid().mul_(self.signs).div_(size))

        judged = self.discriminator.forward(both[:, size:])
        caught = -judged[-1]
        self.generator.descend(made, self.discriminator.to_inputs(judged, caught.sigmoid().div_(-size))[:, :, :24])
        return torch.cat([functional.softplus(caught).sum(1), functional.softplus(wrong).sum(1)], 1) / size

    def _steps(self) -> Tensor:
        runs, count, _ = self.samples.shape
        order = torch.rand(runs, count, 1, device=self.samples.device).argsort(1)
        noise = self.samples.new_empty(runs, count, self.latent).uniform_(-1, 1)
        drawn = self.samples.take_along_dim(order, 1), self.conditions.take_along_dim(order, 1), noise
        batches = zip(*(tensor.split(self.batch_size, 1) for tensor in drawn), strict=True)
        return torch.stack([self.step(*batch) for batch in batches]).mean(0)

    def epoch(self) -> list[list[float]]:
        """Each run's mean losses. Fetching them waits for the device. On a GPU the epoch is one CUDA graph."""
        if not self.samples.is_cuda:
            with torch.inference_mode():
                return self._steps().tolist()
        if self.graph is None:
            self._steps()  # Adam's state must exist before the capture
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.losses = self._steps()
        self.graph.replay()
        return self.losses.tolist()


def runs_a_batch(device: str) -> int:
    """On a CPU, a larger batch no longer stays in cache."""
    return 3 if device == "cpu" else 1000
