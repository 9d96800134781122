"""The paper's judge of whether an image is a real glare-free one."""

from itertools import pairwise

from torch import Tensor, nn

from deglare_training.network.layers import conv


class Discriminator(nn.Module):
    """Six Conv+BN+ReLU layers and a fully connected one. Returns logits: the loss applies the sigmoid."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        widths = [channels, *(width * factor for factor in (1, 2, 4, 4, 8, 8))]
        self.layers = nn.Sequential(
            *(nn.Sequential(conv(a, b, stride=2), nn.BatchNorm2d(b), nn.ReLU()) for a, b in pairwise(widths))
        )
        self.judge = nn.Linear(widths[-1], 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.judge(self.layers(image / 255).mean((2, 3)))
