import mlx.core as mx


def route_tokens(x, router, top_k):
    # TODO: choose each token's experts, and their scores.
    # 1. Compute the logits, of shape (T, E).
    # 2. Order each row's experts from best to worst, and keep the first top_k.
    # 3. Take the softmax of the chosen logits alone.
    raise NotImplementedError
