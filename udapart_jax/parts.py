"""Part names, their mirror twins and their colours.

A part list starts with `background`; a name's position is its value in a mask. Left and right
are the vehicle's own.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
from jaxtyping import UInt8

BACKGROUND = "background"
IGNORE = 255
MAX_PARTS = 254

_TABLE_5 = {
    "car": """bumper_back door_back_left wheel_back_left window_back_left license_plate_back
        door_back_right wheel_back_right window_back_right windshield_back bumper_front
        door_front_left wheel_front_left window_front_left license_plate_front door_front_right
        wheel_front_right window_front_right windshield_front hood frame_left head_light_left
        mirror_left quarter_window_left tail_light_left frame_right head_light_right mirror_right
        quarter_window_right tail_light_right roof trunk""",
    "motorbike": """wheel_front wheel_back fender_front fender_back frame mirror_left mirror_right
        windscreen license_plate seat seat_back gas_tank handle_left handle_right headlight
        taillight exhaust_left exhaust_right engine cover_front cover_body""",
    "aeroplane": """propeller cockpit wing_left wing_right fin tailplane_left tailplane_right
        wheel_front landing_gear_front wheel_back_left landing_gear_back_left wheel_back_right
        landing_gear_back_right engine_left engine_right door_left door_right bomb_left bomb_right
        window_left window_right body""",
    "bus": """wheel_front_left wheel_front_right wheel_back_left wheel_back_right door_front_left
        door_front_right door_mid_left door_mid_right door_back_left door_back_right
        window_front_left window_front_right window_back_left window_back_right licplate_front
        licplate_back windshield_front windshield_back head_light_left head_light_right
        tail_light_left tail_light_right mirror_left mirror_right bumper_front bumper_back trunk
        roof frame_front frame_back frame_left frame_right""",
    "bicycle": """wheel_front wheel_back fender_front fender_back fork handle_left handle_right
        saddle drive_chain pedal_left pedal_right crank_arm_left crank_arm_right carrier rearlight
        side_stand frame""",
}
PARTS = {category: (BACKGROUND, *names.split()) for category, names in _TABLE_5.items()}

# A whole word, in snake_case, CamelCase or capitals: "upright" and "Bright" name no side.
_SIDE = re.compile(r"(?:(?<![A-Za-z])(?:left|right|LEFT|RIGHT)|Left|Right)(?![a-z])")
_OTHER_WORD_FOR_A_SIDE = re.compile(
    r"(?<![^\W\d_])(?:[fbr]?[lr]|[lr][fbh]|driver|passenger|nearside|offside)(?![^\W\d_])",
    re.IGNORECASE,
)
_OTHER_SIDE = {
    style(side): style(other)
    for side, other in (("left", "right"), ("right", "left"))
    for style in (str.lower, str.upper, str.title)
}


def twin(name: str) -> str:
    """The name with left and right exchanged."""
    return _SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name)


def can_mirror(parts: Sequence[str]) -> bool:
    """Whether a mirrored picture can be labelled rightly.

    Names with no left and right pair may still hide sides ("Door_FL"), so they are never mirrored;
    nor is a list in which some sides are spelt out and others are not.
    """
    sided = [name for name in parts if twin(name) != name]
    hidden = any(_OTHER_WORD_FOR_A_SIDE.search(name) for name in parts if name not in sided)
    return bool(sided) and not hidden and all(twin(name) in parts for name in sided)


def mirror_table(parts: Sequence[str]) -> UInt8[np.ndarray, " 256"]:
    """Each mask value's counterpart in a mirrored picture."""
    table = np.arange(256, dtype=np.uint8)
    for index, name in enumerate(parts):
        if twin(name) in parts:
            table[index] = parts.index(twin(name))
    return table


@cache
def palette() -> UInt8[np.ndarray, "256 3"]:
    """A colour for each mask value, each as unlike those before it as can be."""
    choices = np.array(list(product(np.linspace(0, 255, 8), repeat=3)))
    choices = choices[(np.ptp(choices, axis=1) > 60) & (choices.max(axis=1) > 130)]
    table, nearest = np.zeros((256, 3), np.uint8), np.full(len(choices), np.inf)
    for value in range(1, IGNORE):
        nearest = np.minimum(nearest, (choices - table[value - 1]) ** 2 @ (3, 4, 2))
        table[value] = choices[nearest.argmax()]
    table[IGNORE] = 255, 255, 224
    table.flags.writeable = False
    return table
