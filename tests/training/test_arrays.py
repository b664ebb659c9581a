import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import cgan_jax
from cgan_jax.errors import UserError

RNG = np.random.default_rng(0)
NAMES = np.array(["far", "near", "unit"])
LABELS = RNG.choice(NAMES, 1500)
CENTRES = {"far": [9, -9], "near": [3, 0], "unit": [0, 0]}
ANGLES = RNG.uniform(0, 2 * np.pi, len(LABELS))
# Rings: their means, covariances and margins are matched without any learning, and their holes are not.
RINGS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]) + [CENTRES[name] for name in LABELS]
SETTINGS = {"train.runs": 2, "model.width": 64, "model.latent": 8, "model.root": 1, "train.epochs": 16}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, seen = tmp_path_factory.mktemp("board"), []
    board = cgan_jax.TensorBoard(folder)
    runs = cgan_jax.fit_arrays(RINGS, LABELS, overrides=SETTINGS, progress=lambda now: (seen.append(now), board(now)))
    return runs, seen, folder


def share_on_the_ring(runs):
    radii = np.linalg.norm(runs.sample(["near"] * 2000, seed=0) - CENTRES["near"], axis=1)
    return np.mean(abs(radii - 1) < 0.25)


def test_only_a_generator_that_has_learnt_finds_the_rings(fitted):
    untrained = cgan_jax.fit_arrays(
        RINGS, LABELS, overrides=SETTINGS | {"train.learning_rate": 1e-12, "train.epochs": 1}
    )
    assert share_on_the_ring(untrained) < 0.7
    assert share_on_the_ring(fitted[0]) > 0.85


def test_samples_follow_their_labels_and_the_seed(fitted):
    runs = fitted[0]
    samples = runs.sample(np.tile(NAMES, 500), seed=1)
    np.testing.assert_allclose(samples.reshape(500, 3, 2).mean(0), list(CENTRES.values()), atol=0.15)
    assert np.array_equal(samples, runs.sample(np.tile(NAMES, 500), seed=1))
    with pytest.raises(UserError, match="label other was not trained on"):
        runs.sample(["other"])


def test_the_parameters_apply_under_jit_and_both_kinds_of_derivative(fitted):
    runs = fitted[0]

    def mean(params):
        return runs.apply(params, jax.random.key(0), np.zeros(1000, int), run=1).mean(0)

    value, change = jax.jit(lambda params: jax.jvp(mean, [params], [params]))(runs.params[1])
    np.testing.assert_allclose(value, CENTRES[runs.classes[0]], atol=0.3)
    gradient = jax.jit(jax.grad(lambda params: mean(params)[0]))(runs.params[1])
    along = sum(jax.tree.leaves(jax.tree.map(np.vdot, gradient, runs.params[1])))
    assert change[0] == pytest.approx(along, rel=1e-2)


def test_a_class_that_was_not_trained_gives_no_plausible_sample(fitted):
    runs, key = fitted[0], jax.random.key(0)
    samples = runs.apply(runs.params[0], key, [2, 3])
    assert np.isnan(samples).all(axis=1).tolist() == [False, True]
    with pytest.raises(UserError, match="not its name"):
        runs.apply(runs.params[0], key, ["near"])


def test_the_callback_and_tensorboard_get_each_seeds_history(fitted):
    runs, seen, folder = fitted
    history = runs.history.query("run == 1")["loss_d"]
    assert [now.runs[1].figures["loss_d"] for now in seen] == list(history)
    assert (seen[-1].done, seen[-1].total) == (32, 32)
    records, events = next((folder / "seed-1").iterdir()).read_bytes(), []
    while records:  # each has a length, a checksum, the event and a checksum
        size = int.from_bytes(records[:8], "little")
        events.append(Event.FromString(records[12 : 12 + size]))
        records = records[16 + size :]
    found = [value.simple_value for event in events for value in event.summary.value if value.tag == "loss_d"]
    np.testing.assert_allclose(found, history, rtol=1e-6)


def test_waves_of_two_channels_take_the_size_that_their_condition_asks_for():
    """Their sign is random, so no mean shows their size."""
    rng, wave = np.random.default_rng(0), np.sin(np.arange(4) * np.pi / 2 + 0.5)
    sizes = rng.uniform(1, 3, (1500, 1))
    waves = rng.choice([-1, 1], (1500, 1)) * sizes * wave + rng.normal(0, 0.1, (1500, 4))
    samples = np.stack([waves, 500 + 100 * sizes + rng.normal(0, 5, waves.shape)], axis=2)
    runs = cgan_jax.fit_arrays(samples, conditions=sizes, overrides=SETTINGS | {"train.runs": 1, "train.epochs": 4})
    for size in (1.3, 2.7):
        made = runs.sample(conditions=np.full((1000, 1), size), seed=0)
        assert made.shape == (1000, 4, 2)
        assert np.mean(abs(made[..., 0] @ wave) / (wave @ wave)) == pytest.approx(size, rel=0.15)
        assert (made[..., 1].mean(), made[..., 1].std()) == pytest.approx((500 + 100 * size, 5), abs=3)
    applied = jax.jit(runs.apply)(runs.params[0], jax.random.key(0), conditions=np.full((200, 1), 2.0))
    assert applied[..., 1].mean() == pytest.approx(700, abs=5)
    with pytest.raises(UserError, match="trained with `conditions`"):
        runs.sample(100)
    with pytest.raises(UserError, match=r"must be \[n, 1\]"):
        runs.sample(conditions=np.ones((5, 2)))


@pytest.mark.parametrize("length", [1, 50])
def test_any_length_works_without_labels(length):
    samples = RNG.gamma(2, 5, (200, length))
    runs = cgan_jax.fit_arrays(samples, overrides={"train.runs": 1, "train.epochs": 1, "model.width": 8})
    made = runs.sample(2000)
    assert np.array_equal(made, runs.sample([0] * 2000))
    assert (made.shape, made.min() >= 0) == ((2000, length), True)
    assert made.mean() == pytest.approx(samples.mean(), rel=0.1)


@pytest.mark.parametrize(
    ("means", "deviations"), [([1.7e9] * 3, [20] * 3), ([1e6, 0, 5], [1e5, 1e-3, 1]), ([1.7e9, 3, -2], [0, 1, 1])]
)
def test_columns_far_from_zero_or_of_unlike_scales_keep_their_means_and_spreads(means, deviations):
    samples = means + np.random.default_rng(0).standard_normal((400, 3)) * deviations
    runs = cgan_jax.fit_arrays(samples, overrides={"train.runs": 1, "train.epochs": 1, "model.width": 8})
    made = runs.sample([0] * 4000)
    assert (abs(made.mean(0) - samples.mean(0)) <= 0.1 * np.array(deviations)).all()
    np.testing.assert_allclose(made.std(0), samples.std(0), rtol=0.1)
    applied = runs.apply(runs.params[0], jax.random.key(0), np.zeros(100, int))
    np.testing.assert_allclose(np.median(applied, axis=0), means, rtol=0.2, atol=1.5)


@pytest.mark.parametrize(
    ("samples", "labels", "message"),
    [
        (RINGS[:, 0], None, r"must be \[n, length\]"),
        (np.where(RINGS > 9.9, np.nan, RINGS), None, "missing or infinite"),
        (RINGS, LABELS[1:], "one label for each"),
        (RINGS, ANGLES, "as `conditions`"),
        (0 * RINGS, None, "nothing to learn"),
    ],
)
def test_arrays_that_cannot_be_learnt_are_refused(samples, labels, message):
    with pytest.raises(UserError, match=message):
        cgan_jax.fit_arrays(samples, labels)
