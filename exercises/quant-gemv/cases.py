import numpy as np

from tilewise.authoring import Case, Suspect, bfloat16, choice, normal, rounded

SHIFTS = np.arange(0, 32, 4, dtype=np.uint32)


def levels(packed, shifts=SHIFTS):
    return (packed[..., None] >> shifts & 15).reshape(len(packed), -1).astype(np.float64)


def product(x, q, scales, biases):
    return (scales.repeat(64, axis=1) * q + biases.repeat(64, axis=1)) @ x


def oracle(x, packed, scales, biases):
    # A right kernel may sum the scales' part and the biases' part apart, and let them cancel last.
    sizes = product(np.abs(x), 15, np.abs(scales), np.abs(biases))
    values = product(x, levels(packed), scales, biases)
    return rounded(values, bfloat16, roundings=len(x) + 4, of=sizes)


def case(name, N, K, shift=0):
    return Case(
        name,
        x=normal(K, dtype=bfloat16, shift=shift),
        packed=lambda rng: rng.integers(2**32, size=(N, K // 8), dtype=np.uint32),
        scales=normal(N, K // 64, dtype=bfloat16, scale=0.02, shift=0.02 * shift),
        biases=normal(N, K // 64, dtype=bfloat16, scale=0.15),
    )


CASES = [
    case("a few groups", 32, 256),
    case("long ragged rows", 11, 4288, shift=1),
    Case(
        "a token so small that its products may underflow",
        x=choice([size * 2.0**-30 for size in (-1.7, -1.1, 1.3, 1.9)], 256, dtype=bfloat16),
        packed=lambda rng: rng.integers(2**32, size=(32, 32), dtype=np.uint32),
        scales=choice([-0.02, 0.03], 32, 4, dtype=bfloat16),
        biases=choice([0], 32, 4, dtype=bfloat16),
    ),
]


def highest_first(x, packed, scales, biases):
    return product(x, levels(packed, SHIFTS[::-1]), scales, biases)


def signed_levels(x, packed, scales, biases):
    return product(x, (levels(packed) + 8) % 16 - 8, scales, biases)


def one_bit_apart(x, packed, scales, biases):
    return product(x, levels(packed, SHIFTS // 4), scales, biases)


def left_in_place(x, packed, scales, biases):
    return product(x, levels(packed) * 16.0 ** (np.arange(len(x)) % 4), scales, biases)


def without_biases(x, packed, scales, biases):
    return product(x, levels(packed), scales, 0 * biases)


def without_levels(x, packed, scales, biases):
    return product(x, 0, scales, biases)


def bias_before_scale(x, packed, scales, biases):
    return product(x, levels(packed), scales, scales * biases)


def groups_of_32(x, packed, scales, biases):
    scale, bias = (part.repeat(32, axis=1) for part in (scales, biases))
    half = len(x) // 2
    return (scale * levels(packed)[:, :half] + bias) @ x[:half]


BIAS = r"\bbias(es)?\b"
SUSPECTS = [
    Suspect(
        "bit-order",
        highest_first,
        "Each word's eight levels are taken in reverse order.",
        "The first weight is in the lowest four bits, and needs no shift.",
        line=r">>",
    ),
    Suspect(
        "short-shift",
        one_bit_apart,
        "The shift grows by one bit for each weight, so the levels overlap.",
        "A level is four bits wide.",
        line=r">>",
    ),
    Suspect(
        "unshifted-levels",
        left_in_place,
        "Three levels in four count 16, 256 or 4,096 times too much.",
        "A level that is masked where it lies keeps its place value. Divide its element of `x` "
        "by as much.",
        line=r"reinterpret",
    ),
    Suspect(
        "signed-levels",
        signed_levels,
        "Levels from 8 to 15 are read as negative numbers.",
        "A level is unsigned. Shift the uint32 right, and mask it with 15.",
        line=r">>",
    ),
    Suspect(
        "no-bias",
        without_biases,
        "The biases are left out.",
        "Each weight has its group's bias, so a group adds its bias times the sum of its `x`.",
    ),
    Suspect(
        "no-levels",
        without_levels,
        "Every level counts as 0, and only the biases are left.",
        "A level read as a subnormal is 2**149 times too small. Make up for all of that, most of "
        "it on `x`, and leave fast maths off.",
        line=r"reinterpret",
    ),
    Suspect(
        "scaled-bias",
        bias_before_scale,
        "The bias is multiplied by the scale.",
        "A weight is `scale * q + bias`: the bias is added last.",
        line=BIAS,
    ),
    Suspect(
        "wrong-group",
        groups_of_32,
        "The kernel moves to the next scale and bias after 32 weights.",
        "A group is 64 weights, which is 8 words.",
        line=r"\bscales\[",
    ),
]
