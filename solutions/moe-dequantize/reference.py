import mlx.core as mx


def dequantize_rows(weight, scales, biases, group_size, bits):
    shifts = mx.arange(0, 32, bits, dtype=mx.uint32)
    levels = (weight[..., None] >> shifts) & (2**bits - 1)
    groups = levels.reshape(*scales.shape, group_size)
    values = groups * scales[..., None] + biases[..., None]
    return values.flatten(-2)
