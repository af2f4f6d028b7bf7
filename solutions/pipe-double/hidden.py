from tilewise.authoring import Case, Mistake, normal


def case(name, M, N, ROWS):
    return Case(name, M=M, N=N, ROWS=ROWS, x=normal(M, N, scale=3))


CASES = [case("two steps", 4, 16, 1), case("an odd number of long steps", 200, 1024, 4)]

MISTAKES = [
    Mistake("uses one stage", "too-slow", {"step % 2": "0"}),
    Mistake("primes one flag", "deadlock", {'T.set_flag("mte3", "mte2", 1)': "pass"}),
    Mistake("shares the result's buffer", "hazard", {"result[stage,": "result[0,"}),
    Mistake("gives each step an id", "flag-id", {'"v", stage)': '"v", step)'}),
    Mistake("leaves out the colons", "index-count", {", :, :]": "]"}),
    Mistake(
        "keeps the stages in a list",
        "python-on-kernel-value",
        {"tile[stage, :, :]": "[tile, tile][stage]"},
    ),
]
