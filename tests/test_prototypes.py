import re
from functools import cache
from itertools import product

import numpy as np
import pytest

from udapart_jax.parts import BACKGROUND, PARTS, twin
from udapart_jax.synthetic.fields import polygon
from udapart_jax.synthetic.prototypes import built_in
from udapart_jax.synthetic.renderer import Style, random_shot, render
from udapart_jax.synthetic.tracing import Tracer

PROTOTYPES = [(category, name) for category in PARTS for name in built_in(category).prototypes]
every_prototype = pytest.mark.parametrize(("category", "name"), PROTOTYPES)


def build(category, name, seed):
    return built_in(category).prototypes[name](np.random.default_rng([seed, *name.encode()]))


@cache
def individuals(category, name):
    return [build(category, name, seed) for seed in range(6)]


def centres(mesh):
    """Each part's mean position."""
    parts = np.array([surface.part for surface in mesh.surfaces])
    counts = np.bincount(mesh.face_surface)
    corners = mesh.vertices[mesh.faces[:, 0]]
    sums = np.stack([np.bincount(mesh.face_surface, axis) for axis in corners.T], axis=1)
    return {str(p): sums[parts == p].sum(axis=0) / counts[parts == p].sum() for p in set(parts)}


def test_there_are_five_cars_and_four_of_each_other_category():
    counts = {category: len(built_in(category).prototypes) for category in PARTS}
    assert counts == {"car": 5, "motorbike": 4, "aeroplane": 4, "bus": 4, "bicycle": 4}


@every_prototype
def test_meshes_are_finite_and_every_face_has_a_part_of_the_category(category, name):
    for mesh in individuals(category, name):
        assert np.isfinite(mesh.vertices).all()
        assert np.isfinite(mesh.normals).all()
        assert mesh.face_surface.shape == (len(mesh.faces),)
        assert {mesh.surfaces[i].part for i in np.unique(mesh.face_surface)} <= {*PARTS[category]}


@every_prototype
def test_the_seed_decides_the_mesh(category, name):
    first, second = individuals(category, name)[:2]
    again = build(category, name, 0)
    assert again.surfaces == first.surfaces
    for array in ("vertices", "faces", "face_surface"):
        np.testing.assert_array_equal(getattr(again, array), getattr(first, array))
    assert not np.allclose(np.ptp(first.vertices, axis=0), np.ptp(second.vertices, axis=0))


@every_prototype
def test_left_parts_lie_on_the_left(category, name):
    for mesh in individuals(category, name):
        at = centres(mesh)
        sided = [part for part in at if twin(part) != part]
        assert sided
        for part in sided:
            # Against its twin where it has one, since two-wheelers lean and steer.
            leftwards = at[part][1] - (at[twin(part)][1] if twin(part) in at else 0)
            assert (leftwards > 0) == ("left" in part), part


@every_prototype
def test_front_parts_lie_ahead_of_back_ones(category, name):
    for mesh in individuals(category, name):
        at = centres(mesh)
        gaps = [
            at[first][0] - at[second][0]
            for ahead, behind in (("front|head", "back|tail|rear"), ("cockpit", "fin|tail"))
            for first, second in product(at, at)
            if re.search(ahead, first) and re.search(behind, second)
        ]
        assert min(gaps) > 0


@pytest.mark.parametrize("category", PARTS)
def test_every_part_shows_in_200_renders_at_the_size_of_the_labels(category):
    kind, style = built_in(category), Style(width=77, height=77)
    tracers = [Tracer(mesh) for name in kind.prototypes for mesh in individuals(category, name)]
    pixels = np.zeros(len(kind.parts), int)
    for seed in range(200):
        rng, tracer = np.random.default_rng(seed), tracers[seed % len(tracers)]
        mask = render(rng, tracer, random_shot(rng, tracer, kind, style), kind, style).mask
        pixels += np.bincount(mask.ravel(), minlength=len(pixels))
    assert [part for part, count in zip(kind.parts, pixels, strict=True) if count < 20] == []


@pytest.mark.parametrize("category", ["motorbike", "bicycle"])
def test_some_two_wheelers_carry_a_rider_who_is_background(category):
    meshes = [m for name in built_in(category).prototypes for m in individuals(category, name)]
    ridden = [at for at in map(centres, meshes) if BACKGROUND in at]
    assert 0 < len(ridden) < len(meshes)
    assert all(at[BACKGROUND][2] > at["frame"][2] for at in ridden)


def test_polygon_gives_signed_distances_to_a_concave_outline():
    ell = [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)]
    u, v = np.array([(0.5, 0.25), (1.5, 1.25), (5, 5), (0.5, 1), (-1, 1)]).T
    np.testing.assert_allclose(polygon(u, v, ell), [-0.25, 0.25, 5, -0.5, 1])
