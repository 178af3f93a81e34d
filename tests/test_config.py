import json
import re
from pathlib import Path

import pytest

from udapart_jax.config import flattened, resolve, restored
from udapart_jax.errors import InputError
from udapart_jax.presets import PRESETS

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("source.rate=1e-4", 1e-4),
        ("source.steps = 7", 7),
        ("model.frozen=False", False),
        ("model.head.rates=2,4", (2, 4)),
        ("model.head.rates=(2,)", (2,)),
        ("match.search.prune=[[5, 9]]", ((5, 9),)),
        ("match.search.prune=", ()),
        ("weights.dinov2-small=/a b/c=d", "/a b/c=d"),
    ],
)
def test_values_are_read_by_their_settings_type(text, value):
    assert resolve(sets=[text])[text.partition("=")[0].strip()] == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source.stpes=3", "did you mean source.steps"),
        ("percentile=3", "did you mean pseudo.percentile"),
        ("source.steps", "source.steps=VALUE"),
        ("source.steps=1.5", "not a value like"),
        ("model.frozen=maybe", "not a value like true"),
        ("source.batch=0", "between 1 and"),
        ("source.rate=nan", "between 0 and"),
        ("joint.optimiser=adam", "adamw, sgd"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError, match=message):
        resolve(sets=[text])


def test_a_misspelt_setting_in_a_file_is_one_line(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("def configure(config):\n    config.source.stpes = 3\n")
    with pytest.raises(InputError, match=r"mine\.py.*stpes") as error:
        resolve(file=file)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_survives_json(preset):
    config = resolve(preset)
    assert restored(json.loads(json.dumps(config.to_dict()))).to_dict() == config.to_dict()


@pytest.mark.parametrize("file", sorted((ROOT / "configs").glob("*.py")), ids=lambda p: p.stem)
def test_each_shipped_config_changes_its_preset(file):
    assert all(resolve(file=file).to_dict() != resolve(preset).to_dict() for preset in PRESETS)


def test_the_manual_names_every_setting():
    words = set(re.findall(r"[\w-]+", (ROOT / "docs/settings.md").read_text()))
    names = {name for key, _ in flattened(resolve().to_dict()) for name in key.split(".")}
    assert names - words == set()
