from tilewise.authoring import Case, Mistake, normal

CASES = [
    Case("another scale", M=10, N=24, ROWS=1, scale=-3.0, x=normal(10, 24), update=normal(10, 24))
]

AUTO_SYNC = "pass_configs={tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}"
MISTAKES = [
    Mistake("no barrier on V", "hazard", {'T.pipe_barrier("v")': "pass"}),
    Mistake("no wait before the store", "unpaired-flag", {'T.wait_flag("v", "mte3", 0)': "pass"}),
    Mistake(
        "swaps the wait's pipes", "deadlock", {'wait_flag("mte2", "v"': 'wait_flag("v", "mte2"'}
    ),
    Mistake("drains every pipe", "full-barrier", {'T.pipe_barrier("v")': "T.barrier_all()"}),
    Mistake("switches auto-sync on", "contract", {"out_idx=[-1]": f"out_idx=[-1], {AUTO_SYNC}"}),
    Mistake("flags V to itself", "flag-id", {'T.pipe_barrier("v")': 'T.set_flag("v", "v", 0)'}),
]
