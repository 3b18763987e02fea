// A device may start the groups in any order, so it may start them from the last.
size_t rl_group(uint d) { return get_num_groups(d) - 1 - get_group_id(d); }
#define get_global_id(d) (rl_group(d) * get_local_size(d) + get_local_id(d))
#define get_group_id(d) rl_group(d)

// It may also stall a work-item beside an atomic, so that another comes between.
// NVIDIA's compiler drops an empty loop, volatile or not.
void rl_wait(bool wanted)
{
    for (volatile uint k = wanted ? RL_STALL : 0; k; k--)
        if (RL_WARPS) mem_fence(CLK_LOCAL_MEM_FENCE);
}
void rl_stall(bool wanted) { rl_wait(wanted && !get_local_id(0) && !get_local_id(1)); }
#define RL_cmpxchg(f, p, old, new) (rl_stall(true), f(p, old, new))
#define RL_xchg(f, p, new) ({ __auto_type r_ = f(p, new); rl_stall(true); r_; })
// The group that draws the last ticket goes on at once.
#define RL_inc(f, p) ({ __auto_type r_ = f(p); rl_stall(r_ + 1 < get_num_groups(0)); r_; })
#define RL_add(f, p, v) ({ __auto_type r_ = f(p, v); rl_stall(r_ + 1 < get_num_groups(0)); r_; })

// A GPU's warps keep nearly in step, which hides a missing barrier. Here the first runs ahead.
#if RL_WARPS
#define barrier(flags) (barrier(flags), rl_wait(get_local_id(0) >= 32))
#endif
