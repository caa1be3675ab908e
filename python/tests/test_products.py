"""Attention, distances and convolution layers, as NumPy's users write them."""

import cluda as xp
import numpy as np
import pytest


def normal(*shapes):
    generator = np.random.default_rng(35)
    return [generator.standard_normal(shape, dtype="float32") for shape in shapes]


def causal_attention(xp, q, k, v):
    scores = q @ k.mT / q.shape[-1] ** 0.5
    scores = xp.where(xp.tril(xp.ones(scores.shape[-2:], dtype=bool)), scores, -xp.inf)
    e = xp.exp(scores - scores.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True) @ v


def attention_by_einsum(xp, q, k, v):
    e = xp.exp(xp.einsum("hqd,hkd->hqk", q, k) * 0.25)
    return xp.einsum("hqk,hkd->qhd", e / e.sum(-1)[..., None], v)


def attention_in_place(xp, q, k, v):
    scores = q @ k.mT
    scores *= 0.25
    scores -= scores.max(-1, keepdims=True)
    xp.exp(scores, out=scores)
    scores /= scores.sum(-1, keepdims=True)
    return scores @ v


@pytest.mark.parametrize("formula", [causal_attention, attention_by_einsum, attention_in_place])
def test_attention_stores_no_scores(formula):
    inputs = normal(*[(2, 300, 16)] * 3)
    result = formula(xp, *map(xp.asarray, inputs))
    assert "attention" in str(xp.explain(result))
    np.testing.assert_allclose(xp.asnumpy(result), formula(np, *inputs), atol=1e-5)


@pytest.mark.full
def test_nearest_centres_store_no_distances():
    def nearest(points, centres):
        squares = (points**2).sum(1)[:, None] + (centres**2).sum(1)
        return (squares - 2 * points @ centres.T).argmin(axis=1)

    inputs = [np.round(4 * x) for x in normal((20_000, 8), (100, 8))]
    result = nearest(*map(xp.asarray, inputs))
    assert "folded_product" in str(xp.explain(result))
    np.testing.assert_array_equal(xp.asnumpy(result), nearest(*inputs))


def test_conv_is_a_product_of_windows():
    x, w = normal((2, 6, 11, 12), (20, 6, 3, 2))
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (2, 3))
    expected = np.einsum("nchwij,fcij->nfhw", windows[:, :, ::2], w)
    result = xp.conv(x, w, stride=(2, 1), padding=1)
    np.testing.assert_allclose(xp.asnumpy(result), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"padding": -1}, ValueError, "padding of `conv` cannot be negative"),
        ({"stride": 0}, ValueError, "stride of `conv` must be at least 1"),
        ({"stride": 1.5}, TypeError, "integer"),
        ({"groups": 2}, ValueError, "3 channels in each of 2 groups"),
    ],
)
def test_conv_explains_mistakes(options, error, message):
    with pytest.raises(error, match=message):
        xp.conv(xp.ones((3, 8)), xp.ones((4, 3, 2)), **options)
