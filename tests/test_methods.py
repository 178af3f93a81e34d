"""Every method and worked example, under the smoke preset."""

import csv
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from command import udapart
from safetensors.numpy import load_file

from udapart_jax import Term, Total, parallel
from udapart_jax.cli import main
from udapart_jax.config import resolve
from udapart_jax.data.loader import Columns
from udapart_jax.evaluation.metrics import scores
from udapart_jax.methods.details import with_details
from udapart_jax.training.feed import Domain
from udapart_jax.training.optimisers import make_optimiser
from udapart_jax.training.step import Objective, initial_state, make_step

CONFIGS = Path(__file__).parents[1] / "configs"
# A barely trained model is sure of nothing.
SURE = "--set", "self_training.threshold=0", "--set", "cag.threshold=0", "--set", "cag.margin=0.01"
# Each variant's words, and a loss of its own that must be at work in the last step.
VARIANTS = {
    "self-training": (("--method", "self-training"), "teacher/mixed"),
    "crst": (("--method", "crst"), "regulariser"),
    "bdl": (("--method", "bdl"), "adversarial/fooling"),
    "cag": (("--method", "cag", "--set", "cag.rounds=1"), "anchors/near"),
    "ccssl": (("--method", "ccssl"), "photos"),
    "consistency": (("--config", CONFIGS / "consistency_loss.py"), "losses.mirror/error"),
    "auxiliary": (("--config", CONFIGS / "auxiliary_head.py"), "losses.geometry/scale"),
}


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def flat(file, prefix=""):
    tensors = sorted(load_file(file).items())
    return np.concatenate([x.ravel() for name, x in tensors if name.startswith(prefix)])


@pytest.mark.parametrize("variant", VARIANTS)
def test_two_devices_and_an_interruption_change_nothing(variant, smoke, unbroken, tmp_path):
    (own, loss), whole, broken = VARIANTS[variant], tmp_path / "whole", tmp_path / "broken"
    cache = shutil.copytree(unbroken.parent / "cache", tmp_path / "cache")
    words = cache, *smoke, *SURE, *own, "--set", "checkpoint_every=8", "--out"
    done = udapart(*words, whole)
    assert done.returncode == 0, done.stderr
    assert metrics(whole)[-1]["step"] == 20
    assert metrics(whole)[-1][loss] > 0

    stopped = udapart(*words, broken, devices=2, SIGNAL_AT="TERM broken/checkpoints/16$")
    assert stopped.returncode == 143, stopped.stderr
    assert "resuming at step 17\n" in udapart(*words, broken).stderr
    ours, theirs = (flat(run / "weights.safetensors", "trained") for run in (broken, whole))
    learnt = np.linalg.norm(theirs - flat(whole / "source.safetensors"))
    assert np.linalg.norm(ours - theirs) < 0.02 * learnt


def test_the_documented_loss_runs_with_a_baseline_on_a_trained_backbone(seven, tmp_path):
    page = (CONFIGS.parent / "docs/losses.md").read_text()
    (tmp_path / "entropy.py").write_text(page.split("```python\n")[1].split("```")[0])
    words = "run", "--preset", "smoke", "--photos", seven, "--config", tmp_path / "entropy.py"
    sets = "--method", "crst", "--set", "crst.rounds=1", "--set", "model.frozen=false"
    assert main([*map(str, (*words, *sets, "--out", tmp_path / "run"))]) == 0
    last = metrics(tmp_path / "run")[-1]
    assert 0 < last["losses.entropy"] < last["losses.entropy/highest"] <= np.log(32)
    before = flat(tmp_path / "run/source.safetensors", "params/backbone")
    assert (flat(tmp_path / "run/weights.safetensors", "trained/params/backbone") != before).any()


def test_a_terms_own_parameters_state_and_teacher():
    def loss(context):
        error = (context.params - context.batch["a"]["pixels"]) ** 2
        return Total(error.sum(), error.size, {"step": context.step}, context.state + 1)

    own = {"params": lambda *_: jnp.zeros(()), "state": lambda *_: jnp.zeros(())}
    term = Term(loss, 0.5, teacher=True, optimiser=optax.sgd(0.5), **own)
    # Weight decay alone halves the student at each step.
    objective = Objective({"t": term}, optax.add_decayed_weights(-0.5), range(7, 9), ("a",), 0.6)
    student = SimpleNamespace(model=None, parts=())
    step = parallel.mapped(make_step(student, objective, {"a": lambda _, x: x}, 0))
    first = initial_state({"params": {"w": np.float32(8)}}, objective, (), 0)
    state = parallel.replicated(jax.device_get(first))
    for _ in range(2):
        state, seen = step(state, parallel.shared({"a": {"pixels": np.array([2, 6], "f4")}}))
    assert (state.extras["params"]["t"], state.extras["state"]["t"]) == (3, 2)
    assert (seen["t"], seen["t/step"], seen["loss"]) == (8, 1, 4)
    assert state.extras["teacher"]["params"]["w"] == pytest.approx(0.6 * (8 + 4) / 2 + 0.4 * 2)


def test_details_follow_a_mirrored_view_of_the_whole_photo():
    steps = (np.arange(4) + 0.5) / 2 - 1
    mirrored = np.stack(np.meshgrid(-steps, steps), -1)[None]
    whole = Columns(
        {"places": mirrored, "picture": np.array([5]), "window": np.array([[0, 0, 1, 1]])}
    )
    crops = SimpleNamespace(indices=[5], windows=np.array([[0, 0.5, 0.5, 1]]))
    details = {"confidence": np.array([[[0.1, 0.2], [0.3, 0.4]]])}
    domain = with_details(Domain([whole], 1, lambda _, x: x), crops, details)
    example = domain.prepare(None, jax.tree.map(jnp.asarray, domain.sources[0][0]))
    expected = [[1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 0.2, 0.1], [1, 1, 0.4, 0.3]]
    np.testing.assert_allclose(example["confidence"], expected)


def test_compare_shares_stages_adds_to_its_table_and_repeats_nothing(seven, tmp_path, capsys):
    def compare(*more):
        inputs = "--preset", "smoke", "--photos", seven / "images", "--eval", seven
        return main([*map(str, ("compare", *more, *inputs, "--out", tmp_path))])

    assert compare("source-only", "--seeds", 0, 1, "--set", "tensorboard=true") == 0
    finished = (tmp_path / "runs/source-only/seed-1/compared.json").read_text()
    assert compare("gmg", "--sweep", "pseudo.percentile=0, 60") == 0
    assert compare("source-only", "--seeds", 1) == 0
    assert (tmp_path / "runs/source-only/seed-1/compared.json").read_text() == finished
    assert {r["phase"] for r in metrics(tmp_path / "runs/gmg+pseudo.percentile=60/seed-0")} == {
        "joint"
    }

    with (tmp_path / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    names = ["source-only", "gmg pseudo.percentile=0", "gmg pseudo.percentile=60"]
    assert [row["variant"] for row in rows] == names
    each = [
        json.loads(p.read_text())["miou"] for p in tmp_path.glob("runs/source-only/*/scores.json")
    ]
    assert float(rows[0]["mIoU"]) == pytest.approx(np.mean(each), abs=0.006)
    assert float(rows[0]["spread"]) == pytest.approx(np.std(each, ddof=1), abs=0.006)
    assert "| gmg pseudo.percentile=60 | 1 |" in capsys.readouterr().out
    assert (tmp_path / "results.png").exists()

    assert compare("source-only", "--set", "joint.steps=3") == 2
    assert compare("crst", "--protocol", "paper") == 2
    assert "scored on other labels" in capsys.readouterr().err

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = tmp_path / "runs/source-only/seed-1"
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    logged = {record["step"]: record["loss"] for record in metrics(run)}
    assert {e.step: e.value for e in events.Scalars("loss")} == pytest.approx(logged)
    assert events.Images("renders")[-1].height == 3 * 56


def test_the_papers_mean_counts_every_part():
    counts, parts = np.array([[3, 0, 1], [0, 4, 0], [0, 0, 0]]), ("background", "door", "roof")
    assert scores(counts, parts)["miou"] == pytest.approx(175 / 2)
    assert scores(counts, parts, every=True)["miou"] == pytest.approx(175 / 3)


def test_the_backbone_alone_takes_its_share_of_the_rate():
    params = {"model": {"backbone": {"w": np.ones(2)}, "neck": {"w": np.ones(2)}}}
    sets = ["source.optimiser=sgd", "source.schedule=constant", "source.weight_decay=0"]
    optimiser = make_optimiser(resolve("best", sets=sets).source, 1)
    steps = optimiser.update(params, optimiser.init(params), params)[0]["model"]
    assert steps["neck"]["w"] == pytest.approx(-1e-3)
    assert steps["backbone"]["w"] == pytest.approx(-1e-5)
