from tilewise import ascend as tilelang
from tilewise.ascend import language as T


@tilelang.jit(out_idx=[-1])
def pipe_double_kernel(M: int, N: int, ROWS: int):
    @T.prim_func
    def main(x: T.Tensor((M, N), "float32"), out: T.Tensor((M, N), "float32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            tile = T.alloc_ub((2, ROWS, N), "float32")
            result = T.alloc_ub((2, ROWS, N), "float32")
            with T.Scope("V"):
                T.set_flag("mte3", "mte2", 0)
                T.set_flag("mte3", "mte2", 1)
                for step in T.serial(M // (2 * ROWS)):
                    row = (2 * step + vid) * ROWS
                    stage = step % 2
                    # This waits for the store of two steps ago, and no longer for the last one.
                    T.wait_flag("mte3", "mte2", stage)
                    T.copy(x[row, 0], tile[stage, :, :])
                    T.set_flag("mte2", "v", stage)

                    T.wait_flag("mte2", "v", stage)
                    T.tile.silu(result[stage, :, :], tile[stage, :, :])
                    T.set_flag("v", "mte3", stage)

                    T.wait_flag("v", "mte3", stage)
                    T.copy(result[stage, :, :], out[row, 0])
                    T.set_flag("mte3", "mte2", stage)
                T.wait_flag("mte3", "mte2", 0)
                T.wait_flag("mte3", "mte2", 1)

    return main
