from tilewise import ascend as tilelang
from tilewise.ascend import language as T


@tilelang.jit(out_idx=[-1])
def pipe_double_kernel(M: int, N: int, ROWS: int):
    @T.prim_func
    def main(x: T.Tensor((M, N), "float32"), out: T.Tensor((M, N), "float32")):
        # TODO: start from your pipe_loop_kernel, and let its pipes overlap.
        # 1. Give each buffer two stages, and use them in turn. One stage is `tile[stage, :, :]`.
        # 2. Give each stage its own flags.
        # 3. Mark both stages free before the loop, and take both flags down after it.
        pass

    return main
