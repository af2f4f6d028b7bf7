import numpy as np

from tilewise.authoring import Case, Suspect, float32, rounded
from tilewise.grading.moe.authoring import Drawn
from tilewise.grading.moe.experts import decoded, levels, quantised


def oracle(weight, scales, biases, group_size, bits):
    numbers = levels(weight, bits)
    sizes = decoded(numbers, np.abs(scales), np.abs(biases))
    return rounded(decoded(numbers, scales, biases), float32, roundings=8, of=sizes)


def play(answer, **arguments):
    return {"out": answer.call(**arguments, lazy=True, returns=np.ndarray)}


def matrix(name, shape, group_size, bits):
    sizes = {"group_size": group_size, "bits": bits}
    return Drawn(name, lambda rng: quantised(rng, shape, **sizes) | sizes)


CASES = [
    Case(
        "one row of four words, each 0x76543210, with a scale of 1 and a bias of 0",
        weight=np.full((1, 4), 0x76543210, np.uint32),
        scales=np.ones((1, 1), float32),
        biases=np.zeros((1, 1), float32),
        group_size=32,
        bits=4,
    ),
    matrix("two rows of three groups", (2, 96), 32, 4),
    matrix("eight bits, in groups of 64", (3, 128), 64, 8),
    matrix("a stack of three experts", (3, 4, 128), 64, 4),
]


def reordered(order):
    def outputs(weight, scales, biases, group_size, bits):
        words = levels(weight, bits).reshape(*weight.shape, -1)
        return decoded(order(words).reshape(*weight.shape[:-1], -1), scales, biases)

    return outputs


def unmasked(weight, scales, biases, group_size, bits):
    numbers = np.floor(np.multiply.outer(weight, 0.5 ** np.arange(0, 32, bits)))
    return decoded(numbers.reshape(*weight.shape[:-1], -1), scales, biases)


def bit_by_bit(weight, scales, biases, group_size, bits):
    numbers = np.floor(np.multiply.outer(weight, 0.5 ** np.arange(32 // bits))) % 2**bits
    return decoded(numbers.reshape(*weight.shape[:-1], -1), scales, biases)


def dealt_in_turn(weight, scales, biases, group_size, bits):
    return decoded(levels(weight, bits), np.tile(scales, group_size), np.tile(biases, group_size))


SUSPECTS = [
    Suspect(
        "high-bits-first",
        reordered(lambda words: words[..., ::-1]),
        "Each word's levels come out backwards.",
        "The first level is in the lowest bits, so it is the one that is shifted by 0.",
        line=r"arange|range",
    ),
    Suspect(
        "words-interleaved",
        reordered(lambda words: words.swapaxes(-1, -2)),
        "The row has the first level of every word, then the second of every word, and so on.",
        "A word's levels are neighbours in the row: their axis must be the last when you reshape.",
        line=r">>|shift|concat|stack",
    ),
    Suspect(
        "no-mask",
        unmasked,
        "Each level still has the word's later levels above it.",
        "After shifting, keep only the lowest `bits` bits, with `&`.",
        line=r">>|right_shift",
    ),
    Suspect(
        "four-bit-mask",
        lambda weight, scales, biases, bits, **_: decoded(
            levels(weight, bits) % 16, scales, biases
        ),
        "Only four bits of each level are kept, whatever `bits` is.",
        "The mask has `bits` ones.",
        line="&|bitwise_and|%",
    ),
    Suspect(
        "bits-as-mask",
        lambda weight, scales, biases, bits, **_: decoded(
            levels(weight, bits).astype(int) & bits, scales, biases
        ),
        "The mask is `bits` itself, which keeps a single bit of each level.",
        "The mask has `bits` ones: for four bits it is 15.",
        line="&|bitwise_and",
    ),
    Suspect(
        "shifts-by-one",
        bit_by_bit,
        "The shifts are 0, 1, 2, ..., so each level overlaps the one before.",
        "A shift counts bits, and the levels lie `bits` apart.",
        line="range",
    ),
    Suspect(
        "no-bias",
        lambda weight, scales, biases, bits, **_: decoded(levels(weight, bits), scales, 0 * biases),
        "The bias is never added.",
        "A level stands for `scale * level + bias`.",
        line=r"\* *scales|scales.*\*",
    ),
    Suspect(
        "scales-in-turn",
        dealt_in_turn,
        "Neighbouring levels get different scales, as if the groups were dealt out in turn.",
        "A group is `group_size` levels side by side: reshape to `(..., groups, group_size)`.",
        line=r"tile|group_size",
    ),
]
