"""Oclgrind calls every hand-over by an atomic a race. Only the real hand-overs may be excused.

The terms are exponentials, so no value is judged, and no verdict here rests on a wrong total.
"""

import pytest

from diagnose.verdicts import WATCHED, checked

pytestmark = WATCHED

KERNEL = """
kernel void k(global const float *x, volatile global float *total, volatile global int *lock, int n)
{
    local float s[32];
    int i = get_global_id(0), t = get_local_id(0);
    CLEAR
    s[t] = i < n ? exp(x[i]) : 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (int d = 16; d > 0; d /= 2) {
        if (t < d) s[t] += s[t + d];
        STEP
    }
    if (t) return;
    ADD
}"""
FENCE = "mem_fence(CLK_GLOBAL_MEM_FENCE);"
LOCKED = f"{FENCE} *total += s[0]; {FENCE}"
FLOAT_ADDS = {
    "compare and swap": """int old;
        do old = as_int(*total);
        while (atomic_cmpxchg((global int *)total, old, as_int(as_float(old) + s[0])) != old);""",
    "exchange": """for (float v = s[0]; v != 0;)
        v = atomic_xchg(total, atomic_xchg(total, 0.0f) + v);""",
}
LOCKS = {
    "spin": f"while (atomic_cmpxchg(lock, 0, 1));\n{LOCKED}\natomic_xchg(lock, 0);",
    "plain release": f"while (atomic_xchg(lock, 1));\n{LOCKED}\n*lock = 0;",
    "in the body": f"""for (bool done = false; !done;)
        if (!atomic_cmpxchg(lock, 0, i + 1)) {{ {LOCKED}\natomic_xchg(lock, 0); done = true; }}""",
    "queue": f"""int turn = atomic_inc(lock);
        while (atomic_add(lock + 1, 0) != turn);\n{LOCKED}\natomic_inc(lock + 1);""",
}
CLEAR, BARRIER = "if (!t) *total = 0;", "barrier(CLK_LOCAL_MEM_FENCE);"


def found(folder, add, clear="", step=BARRIER, n=256):
    source = KERNEL.replace("ADD", add).replace("CLEAR", clear).replace("STEP", step)
    (file := folder / "my.cl").write_text(source)
    report = checked(file, f"--n {n} --block 32")
    return report.verdict, [(each.kind, bool(each.place)) for each in report.ranked[:1]]


@pytest.mark.parametrize("add", FLOAT_ADDS)
def test_a_float_add_in_a_loop_excuses_no_race(tmp_path, add):
    assert found(tmp_path, FLOAT_ADDS[add]) == ("no-fault", [])
    assert found(tmp_path, FLOAT_ADDS[add], clear=CLEAR) == ("bug", [("race", True)])
    assert found(tmp_path, FLOAT_ADDS[add], step="") == ("bug", [("race", True)])


def test_a_counter_in_a_loop_excuses_no_race_within_a_group(tmp_path):
    append = "for (int k = 0; k < 2; k++) total[atomic_inc(lock)] = s[k];"
    assert found(tmp_path, append) == ("no-fault", [])
    assert found(tmp_path, append, step="") == ("bug", [("race", True)])


@pytest.mark.parametrize("lock", LOCKS)
def test_a_lock_puts_groups_in_order(tmp_path, lock):
    assert found(tmp_path, LOCKS[lock]) == ("no-fault", [])


def test_a_fence_for_local_memory_hands_over_nothing_in_global_memory(tmp_path):
    source = KERNEL.replace("ADD", LOCKS["spin"]).replace("CLEAR", "").replace("STEP", BARRIER)
    (file := tmp_path / "my.cl").write_text(source.replace("CLK_GLOBAL", "CLK_LOCAL"))
    assert checked(file, "--n 256 --block 32").verdict == "bug"


def test_a_race_that_a_counter_excuses_shows_in_another_order_of_groups(tmp_path):
    add = f"{FENCE} if (atomic_inc(lock) >= 0) *total = 1e6f * i;"
    assert found(tmp_path, add, n=65536) == ("bug", [("race", False)])
