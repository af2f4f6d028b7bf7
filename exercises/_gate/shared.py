"""The oracle, inputs and wrong outputs that the top-k exercises have in common."""

import numpy as np

from tilewise.authoring import exact, float32, rounded


def ranked(scores, num_topk):
    return np.argsort(-scores, axis=1, kind="stable")[:, :num_topk]


def choose(scores, num_topk):
    picks = ranked(scores, num_topk)
    return picks, np.take_along_axis(scores, picks, axis=1)


def softmax(chosen, among):
    """The share that each of `chosen` has of a softmax over `among`; 0 for a masked expert."""
    top = among.max(axis=1, keepdims=True)
    shares = np.exp(chosen - top) / np.exp(among - top).sum(axis=1, keepdims=True)
    return np.where(chosen > -np.inf, shares, 0)


def oracle(num_experts, num_topk, scores):
    picks, chosen = choose(scores, num_topk)
    # The sum rounds once a term, and 32 more cover two exponentials and a division by reciprocal.
    # An exponent of size x is itself rounded, by x roundings' worth of the result; that happens up
    # to four times in the exp2 and log-sum-exp forms. A masked expert's weight is exact.
    exponents = np.where(chosen > -np.inf, np.abs(chosen) + np.abs(chosen[:, :1]), 0)
    weights = rounded(softmax(chosen, chosen), float32, roundings=num_topk + 32 + 4 * exponents)
    return exact(picks, np.int64), weights


def masked(make, unmasked):
    """A row for each count in `unmasked`, with all but that many experts at -inf."""

    def scores(rng):
        values = make(rng)
        places = rng.random(values.shape).argsort(axis=1)
        return np.where(places < np.array(unmasked)[:, None], values, float32.type(-np.inf))

    return scores


def weighted(weigh):
    """The right experts, with the weights that `weigh(chosen, scores)` gives them."""

    def outputs(num_experts, num_topk, scores):
        picks, chosen = choose(scores, num_topk)
        return picks, weigh(chosen, scores)

    return outputs


def unstable(chosen, scores):
    powers = np.exp(chosen.astype(float32))
    return powers / powers.sum(axis=1, keepdims=True)


def repeating(num_experts, num_topk, scores):
    picks, chosen = choose(scores, num_topk)
    return np.where(chosen > -np.inf, picks, 0), softmax(chosen, chosen)


def zero_slots(chosen, scores):
    return softmax(chosen, np.pad(chosen, ((0, 0), (0, 32 - chosen.shape[1]))))
