"""Trains the classifier that tells which way up a page is: `python -m deglare_training.upright`.

It takes about six minutes on one core, and replaces the shipped file.
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from numpy.random import Generator
from rich.progress import track
from torch import nn

from deglare.document.upright import MODEL, PATCH, standardised
from deglare_training.sim import text
from deglare_training.sim.fields import log_uniform, pick
from deglare_training.sim.pages import PAGE_KINDS
from deglare_training.sim.sheet import Page, Sheet

PAGES = 150
PATCHES_PER_PAGE = 800
STEPS = 5500
BATCH = 64
DPI = 220
_STYLES: tuple[Callable[[str], str], ...] = (str.upper, str.upper, str.title, str.strip)


def specimen(rng: Generator) -> Page:
    """Lines of capitals, figures and prose in many faces; the simulator's pages have few of the first two."""
    sheet, y = Sheet(150, 200, DPI), 4.0
    while y < 190:
        face, points = text.random_face(rng), rng.uniform(8, 13)
        style = pick(rng, _STYLES)
        numbers = pick(rng, (0.05, 0.05, 0.3, 0.9))
        for _ in range(rng.integers(1, 3)):
            words = (
                word + pick(rng, ("", "", "", "", ",", ".", ":"))
                for word in text.phrase(rng, 16, numbers).split()
            )
            sheet.write(style(" ".join(words)), 4, y, face, points, 0.05)
            y += points * rng.uniform(0.45, 0.9)
        if rng.random() < 0.3:
            sheet.fill(3, y, 140, 0.25, 0.05)
        y += rng.uniform(0.5, 5)
    return sheet.page("specimen")


def worn_patch(rng: Generator, page: Page) -> np.ndarray:
    """Some print at any size, as a camera, a photocopier or a fax might pass it on."""
    x, y, width, height = page.lines[rng.integers(len(page.lines))][1]
    centre = np.array([x + rng.random() * width, y + height / 2])
    if rng.random() < 0.12:  # pictures and barcodes too, of which it must learn to say nothing
        centre = rng.random(2) * page.pixels.shape[::-1]
    dpi = log_uniform(rng, 65, 170) if rng.random() < 0.8 else log_uniform(rng, 40, 400)
    side = 2 * PATCH
    move = cv2.getRotationMatrix2D(tuple(centre), rng.normal(0, 1.5), 2 * dpi / DPI)
    move[:, 2] += side * rng.uniform(0.2, 0.8, 2) - centre
    patch: np.ndarray = cv2.warpAffine(
        page.pixels, move, (side, side), borderMode=cv2.BORDER_REPLICATE
    ).astype(np.float32)
    if rng.random() < 0.4:
        patch += rng.standard_normal(patch.shape, np.float32) * rng.uniform(0, 50)
        patch = np.clip((cv2.GaussianBlur(patch, (0, 0), 0.9) - rng.uniform(120, 205)) * 8 + 128, 0, 255)
    patch = cv2.resize(cv2.GaussianBlur(patch, (0, 0), log_uniform(rng, 0.4, 1.6)), (PATCH, PATCH))
    patch = (255 - patch if rng.random() < 0.08 else patch) * rng.uniform(0.35, 1)
    return (
        (patch + rng.standard_normal(patch.shape, np.float32) * rng.uniform(0, 4))
        .clip(0, 255)
        .astype(np.uint8)
    )


def build_network() -> nn.Sequential:
    layers: list[nn.Module] = []
    inputs = 1
    for outputs, kernel, stride in ((16, 5, 2), (16, 3, 1), (48, 3, 2), (64, 3, 2), (64, 3, 1)):
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
        inputs = outputs
    return nn.Sequential(
        *layers, nn.AvgPool2d(PATCH // 8), nn.Conv2d(inputs, 4, 1), nn.Flatten(), nn.LogSoftmax(1)
    )


def main() -> None:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    kinds = ("form", "letter", "label", "card", "passport")
    pages = (specimen(rng) if index % 2 else PAGE_KINDS[pick(rng, kinds)](rng, DPI) for index in range(PAGES))
    patches = np.stack(
        [worn_patch(rng, page) for page in track(pages, "Drawing", PAGES) for _ in range(PATCHES_PER_PAGE)]
    )

    network = build_network().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.03)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=STEPS, pct_start=0.15)
    turns = torch.arange(BATCH) % 4
    right = []
    for _ in track(range(STEPS), "Training"):
        batch = [
            np.rot90(patch, index)
            for index, patch in enumerate(patches[rng.integers(len(patches), size=BATCH)])
        ]
        votes = network(torch.from_numpy(standardised(np.stack(batch))).to(memory_format=torch.channels_last))
        optimiser.zero_grad()
        nn.functional.nll_loss(votes, turns).backward()
        optimiser.step()
        schedule.step()
        right.append((votes.argmax(1) == turns).float().mean().item())

    example, free_batch = torch.zeros(2, 1, PATCH, PATCH), ({0: torch.export.Dim("patches")},)
    program = torch.onnx.export(network.eval(), (example,), dynamic_shapes=free_batch, verbose=False)
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(MODEL)
    print(f"{np.mean(right[-200:]):.1%} of the last patches were right; wrote {MODEL}")


if __name__ == "__main__":
    main()
