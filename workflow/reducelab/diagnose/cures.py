"""What to do about each kind of finding."""

from reducelab.diagnose.execute.observation import Fault
from reducelab.diagnose.plan import Plan

BY_KIND = {
    "barrier-divergence": "Let every thread of a block reach each barrier: take the barrier out "
    "of the branch, and give surplus threads a zero instead of an early return.",
    "unread": "Guard the surplus threads' work with an `if`, in place of the early return: they "
    "have shared cells to pass on after the barrier.",
    "uninitialised": "Set every variable and every slot that the block shares before it is read. "
    "Threads past the end must store a zero: slot[lane] = i < n ? x[i] : 0.",
    "lockstep": "Do the last warp's steps with __shfl_down_sync, or put __syncwarp() between each "
    "read and the write that follows: since sm_70 a warp need not run in lockstep.",
    "out-of-bounds": "Guard each access with its own index, as in i + k < n for x[i + k], and "
    "allocate each buffer for all that the launch uses: its elements times their sizeof.",
    "race": "Retry any compare-and-swap until it returns what was expected, with the new value "
    "worked out afresh each time. Let no block count on another's having run: clear the total "
    "from the host, and write a partial before its counter, with a fence for the whole device "
    "between them. On a GPU, OpenCL's mem_fence may hold only within a group.",
    "misaligned": "Load vectors only from addresses that are a multiple of their size.",
    "hang": "Look for a loop whose exit never comes: a retry that compares floats and not their "
    "bits (NaN never equals itself), a step that stays at zero, or a wait for another thread.",
    "crash": "Check each index against its buffer's length, and the size of what the block shares.",
    "timeout": "Give a smaller --n or --grid, or a longer --timeout.",
    "repeated": "Restore the input before each launch, or add in a buffer of its own.",
}
CLEAR_FIRST = "Set the buffer from the host before the launch, as with cudaMemset."
CLEAR_ON_HOST = (
    "Remove the line that clears the total, and clear it from the host before the launch: "
    "a barrier does not span the grid."
)
SIZE_THE_ARRAY = "Make the array as large as the block that indexes it, and guard lane + step."
RETRACE = "Check each index, and that the loops reach every element and every output once."
ONCE = (
    "Give each element to one thread, stepping by the whole grid, "
    "and let only one thread of a block add the block's total."
)
FRACTIONS = "Give every variable, shared array and cast on the way to the total a float type."
NARROWED = "Give every variable, shared array and cast on the way to the total the result's type."
WIDEN = "Keep the total in a wider type, or add in a tree, so that the partial sums stay small."
WIDEN_RANGE = "Keep the total in a type with more range, or scale the data down."
WIDEN_INTEGER = "Use a 64-bit type for every product, partial and total."
CANCELLATION = "Add in a wider type, or use the exact variant, which rounds only once."
FIXED_ORDER = (
    "For the same bits on every run, add in a fixed order (a partial a block, then a second "
    "launch), or use the exact variant."
)
SUBNORMALS = "Scale the data up, or add in a wider type: float atomics and fast math flush them."


def for_race(fault: Fault, backend: str) -> str:
    assert fault.access and fault.other
    actions, cuda = {fault.access.action, fault.other.action}, backend == "cuda"
    atomic = "atomicAdd" if cuda else "atomic_add (for floats, a compare-and-swap that is retried)"
    fence = "CLK_LOCAL_MEM_FENCE" if fault.space == "shared" else "CLK_GLOBAL_MEM_FENCE"
    barrier = "__syncthreads()" if cuda else f"barrier({fence})"
    one_line = fault.space == "global" and fault.access.place == fault.other.place
    second = "let each block write a partial of its own, and add the partials in a second launch"
    if fault.space == "global" and "atomic" in actions and "read" not in actions:
        return CLEAR_ON_HOST
    if actions == {"write"} or one_line:
        locked = "If a lock guards it, fence the whole device on both sides"
        return f"Update it with an atomic, such as {atomic}; or {second}. {locked}."
    if fault.between_blocks:
        return (
            f"A barrier does not span the grid: {second}. If an atomic hands the value over, put "
            "a fence between the write and that atomic."
        )
    in_a_warp = cuda and fault.access.thread[0] // 32 == fault.other.thread[0] // 32
    tail = ", or __syncwarp() where only one warp is left" * in_a_warp
    return f"Put {barrier} between the two, where every thread of the block reaches it{tail}."


def for_dropped(spans: list[tuple[int, int]], n: int, plan: Plan) -> str:
    block, staged = plan.block, len(plan.stages) > 1
    if len(spans) == 1 and spans[0][1] == n:
        later = " Give each later launch the number of partials, and let it add them all." * staged
        return (
            "Round up wherever n is divided, as in (n + block - 1) / block, and guard each load "
            f"with i < n; or add a loop for the elements that are left over.{later}"
        )
    if block & block - 1:
        return (
            "Use a block that is a power of two and a whole number of warps, "
            "or round up wherever the kernel halves the block or counts its warps."
        )
    return "Check the index and the loop bounds that should reach the first of these elements."
