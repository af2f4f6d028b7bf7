import mlx.core as mx


def dequantize_rows(weight, scales, biases, group_size, bits):
    # TODO: turn packed words back into a float32 matrix.
    # 1. Split every word into its 32 // bits levels, lowest bits first.
    # 2. Arrange each row's levels in groups of group_size.
    # 3. Apply each group's scale and bias, and join the groups into a row again.
    raise NotImplementedError
