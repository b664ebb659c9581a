"""The paper's model as its author would write it: one run, `nn.Sequential`, `BCELoss` and `optim.Adam`."""

import numpy as np
import torch
from torch import Tensor, nn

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
    def __init__(self, config: Config, days: np.ndarray, conditions: np.ndarray, device: str) -> None:
        """`days` are the run's own, scaled, and their type sets that of the weights."""
        model, train, classes = config.model, config.train, conditions.shape[1]
        self.latent, self.batch_size = model.latent, train.batch_size
        self.days, self.conditions = torch.tensor(days, device=device), torch.tensor(conditions, device=device)
        self.generator = perceptron(model.latent + classes, model.width, 24).to(self.days)
        self.discriminator = perceptron(24 + classes, model.width, 1).append(nn.Sigmoid()).to(self.days)
        self.generator_adam, self.discriminator_adam = (
            torch.optim.Adam(network.parameters(), train.learning_rate, (train.beta1, train.beta2))
            for network in (self.generator, self.discriminator)
        )
        self.loss, self.ones, self.zeros = nn.BCELoss(), *(self.days.new_full((self.batch_size, 1), v) for v in (1, 0))

    def step(self, real: Tensor, condition: Tensor, noise: Tensor) -> Tensor:
        def judge(days: Tensor) -> Tensor:
            return self.discriminator(torch.cat([days, condition], 1))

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
        for rows in torch.randperm(len(self.days), device=self.days.device).split(self.batch_size):
            noise = 2 * torch.rand(len(rows), self.latent, device=self.days.device) - 1
            losses.append(self.step(self.days[rows], self.conditions[rows], noise))
        return torch.stack(losses).mean(0).tolist()
