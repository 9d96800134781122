"""Training and exporting the page models."""

from pathlib import Path

import numpy as np
import pytest

from deglare.config.document import DocumentConfig
from deglare.document.layout import MAPS
from deglare.document.small_models import load_model
from deglare.errors import ConfigError, ModelError
from deglare_training.tabletop import scripts
from deglare_training.tabletop.scenes import Tabletop
from tests.document.scenes import kiosk, printed

torch = pytest.importorskip("torch")

from deglare_export.page_models import export_page_model  # noqa: E402
from deglare_training.page_models import files, fitting  # noqa: E402
from deglare_training.page_models.tasks import TASKS  # noqa: E402

FRAME = np.pad(printed((400, 500), 200), 50, constant_values=8)


@pytest.fixture(autouse=True)
def few_fonts(monkeypatch):
    """The fonts of the shipped recipes are large, so tests make do with those that they have."""
    for script, names in scripts.TEST_FONTS.items():
        monkeypatch.setitem(scripts.TRAINING_FONTS, script, names)


@pytest.mark.parametrize("kind", TASKS)
def test_the_shipped_model_is_its_checkpoint_and_recipe(kind):
    checkpoint, rng = files.load_page_checkpoint(kind), np.random.default_rng(0)
    source = Tabletop(rng, specimens=4) if kind == "layout" else TASKS[kind].source(rng)
    inputs, _ = TASKS[kind].batch(rng, [source.draw() for _ in range(4)])
    with torch.no_grad():
        logits = checkpoint.network(inputs)
    wanted = logits.sigmoid() if kind in ("layout", "damage", "lone_damage") else logits
    assert load_model(kind).run(inputs.numpy()) == pytest.approx(wanted.numpy(), abs=2e-3)
    assert checkpoint.metadata["recipe"] == files.load_page_recipe(kind).model_dump()


def test_every_scene_has_every_map():
    source = Tabletop(np.random.default_rng(1), specimens=4)
    maps = np.stack([source.draw().maps for _ in range(40)]) > 127
    assert maps.any(axis=(0, 2, 3)).tolist() == [True] * len(MAPS)
    lost, lines = maps[:, MAPS.index("washed_out")], maps[:, MAPS.index("print")]
    assert (lost & ~lines).sum() < 0.02 * lost.sum()


def test_a_model_is_fine_tuned_resumed_exported_and_used(tmp_path, capsys):
    recipe = tmp_path / "mine.toml"
    recipe.write_text(
        'model = "upright"\nsteps = 2\nlearning_rate = 1e-4\n'
        "batch = 32\nfresh = 8\npool = 800\nvalidation_batches = 1"
    )
    assert files.is_page_recipe(str(recipe))
    for steps in (2, 3):
        fitting.train_page_model(str(recipe), tmp_path, steps=steps, start_from="upright")
    assert [line.split(":")[0] for line in capsys.readouterr().out.splitlines()] == [
        "step 2 of 2",
        "step 3 of 3",
    ]
    assert files.is_page_checkpoint(tmp_path / "best.safetensors")
    export_page_model(tmp_path / "best.safetensors", tmp_path / "mine.onnx")
    (document,) = kiosk(FRAME[::-1, ::-1], DocumentConfig(upright_model=tmp_path / "mine.onnx"))
    assert min(document.corners[0]) > 400


def test_mistakes_are_named(tmp_path):
    assert not files.is_page_recipe("mosaic")
    assert not files.is_page_checkpoint(Path("mosaic"))
    with pytest.raises(ConfigError, match="holds the upright model"):
        fitting.train_page_model("layout", tmp_path, start_from="upright")
    with pytest.raises(ConfigError, match="--data"):
        fitting.train_page_model("layout", tmp_path, data=["captures"])
    (tmp_path / "notes.txt").write_text("notes")
    upright = Path(__file__).parents[2] / "device/deglare/document/upright.onnx"
    for path, message in (
        (tmp_path / "gone", "cannot read"),
        (tmp_path / "notes.txt", "not an ONNX"),
        (upright, "no layout model"),
    ):
        with pytest.raises(ModelError, match=message):
            kiosk(FRAME, DocumentConfig(layout_model=path))
