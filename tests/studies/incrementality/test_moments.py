"""The closed form against direct sums and against sampling, and the fit against the truth."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from helpers import bids_by_hand
from measurement.clock import DAY, HOUR, SECOND
from measurement.stats.intervals import Looks
from measurement.stats.wide import penalised
from measurement.studies.incrementality import model as fitting
from measurement.studies.incrementality.moments import summarise
from measurement.studies.incrementality.simulator import DAYS, World, draw


def drawn(seed=0, **settings):
    world = World(**settings)
    return world, draw(world, np.random.default_rng(seed))


def effect(model, method="gmm"):
    own = model.solution.contrasts[method]
    return own.estimate[0], np.sqrt(own.variance[0])


def failures(model):
    tests = fitting.Tests(Looks.continual(0.05, 1, {1: 1}), is_final=True)
    found = [
        *fitting.randomisation_checks(model.design, model.moments, tests),
        *model.checks(tests),
    ]
    return {
        each.check
        for each in found
        if (each.observed > each.limit if each.limit else each.observed < 0.001)
    }


def test_the_instrument_moments_are_the_sums_over_pairs():
    world, data = drawn(units=40, effect=0.3)
    moments = bids_by_hand.fitted(world, data).moments
    bids = data.bids.assign(z=lambda x: (x.submitted - 0.7) / 0.3 * x.win_probability)
    bids["end"] = np.minimum(bids.time + 4 * 18 * 3600, DAYS * 86_400)
    orders = bids.merge(data.conversions, on="unit").query("time_x <= time_y <= end")
    ads = bids.merge(bids[bids.won][["unit", "time"]], on="unit")
    begun, ended = (np.exp(-(ads[t] - ads.time_y).clip(0) / (3 * 3600)) for t in ("time_x", "end"))
    expected = [orders.z.sum(), orders.z @ orders.value, ads.z @ (begun - ended)]
    assert moments.instruments[-1].sum(0)[0, :3] == pytest.approx(expected)


def test_a_fine_sample_gives_the_closed_form_s_integrals():
    world, data = drawn(units=60)
    exact = bids_by_hand.fitted(world, data).moments
    fine = bids_by_hand.fitted(world, data, spacing=60 * SECOND).moments
    for name in ("plain", "controls"):
        first, second = (getattr(each, name).sum(0) for each in (exact, fine))
        assert second == pytest.approx(first, rel=0.01, abs=0.002 * np.abs(first).mean())


def test_sampling_agrees_with_the_closed_form_and_fits_a_delayed_kernel():
    world, data = drawn(effect=0.1)
    exact, error = effect(bids_by_hand.fitted(world, data))
    assert effect(bids_by_hand.fitted(world, data, spacing=DAY // 2))[0] == pytest.approx(
        exact, abs=error
    )
    delayed = bids_by_hand.fitted(
        world, data, spacing=DAY // 2, kernel_shape=1.5, kernel_hours=[16]
    )
    assert effect(delayed)[0] == pytest.approx(data.per_impression, abs=3 * error)


@given(st.integers(0, 1000), st.booleans())
def test_batches_merge_and_order_within_a_unit_does_not_matter(seed, by_unit):
    world, data = drawn(seed, units=30, by_unit=by_unit)
    # Whole hours make many ties.
    data = replace(data, bids=data.bids.assign(time=data.bids.time // 3600 * 3600))
    rows = bids_by_hand.stream(data)
    design = bids_by_hand.design_of(world, rows, repeat=5 * HOUR)
    cut = int(np.searchsorted(rows["unit"], 15))
    whole = summarise(design, rows)
    parts = summarise(design, rows[:cut][::-1]) + summarise(design, rows[cut:])
    for name, sums in vars(whole).items():
        np.testing.assert_allclose(getattr(parts, name), sums, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("settings", [{}, {"by_unit": True}, {"logs_win_probability": False}])
def test_least_squares_is_biased_and_the_headline_is_not(settings):
    errors = []
    for seed in range(4):
        world, data = drawn(seed, units=6000, **settings)
        model = bids_by_hand.fitted(world, data)
        fits = (effect(model, method) for method in ("ols", "gmm"))
        errors.append([(each - data.per_impression) / error for each, error in fits])
    plain, causal = np.mean(errors, 0)
    assert plain > 4
    assert abs(causal) < 3 / np.sqrt(4)


def test_each_check_catches_its_fault():
    world, data = drawn(effect=0.1)
    bids = data.bids

    def failed(changed=bids, **changes):
        return failures(bids_by_hand.fitted(world, replace(data, bids=changed), **changes))

    assert failed() == set()
    assert "submit_rate" in failed(bids.assign(submit_probability=0.69))
    assert "arms_alike" in failed(bids.assign(format=bids.format.where(bids.submitted, "banner")))
    assert "randomised_as_stated" in failed(by_unit=True, repeat=None)
    assert {"effect_ends", "holdout_lift"} <= failed(kernel_hours=[0.5])
    slow_clock = replace(data, conversions=data.conversions.eval("time = time - 86400"))
    assert "earlier_conversions" in failures(bids_by_hand.fitted(world, slow_clock))
    # Wins that were unlikely go unlogged.
    assert "over_identification" in failed(bids.assign(won=bids.won & (bids.win_probability > 0.5)))
    world, data = drawn(by_unit=True, units=2000)
    assert "randomised_as_stated" in failed(data.bids, by_unit=False)


def test_the_iterative_fit_is_the_dense_ridge():
    rng = np.random.default_rng(0)
    slopes = [
        sparse.csr_array(sparse.eye_array(200) + 0.1 * sparse.random_array((200, 200), rng=rng))
        for _ in range(4)
    ]
    truth = rng.normal(size=200)
    moments = [each @ truth + rng.normal(0, 2, 200) for each in slopes]
    found, whole = penalised(slopes, moments, np.ones(200)), sum(slopes).toarray()
    penalties = whole.T @ (sum(moments) - whole @ found) / found
    assert penalties == pytest.approx(np.median(penalties), rel=1e-5)
    unpenalised = np.linalg.solve(whole, sum(moments))
    assert np.std(found - truth) < 0.8 * min(np.std(unpenalised - truth), 1)
