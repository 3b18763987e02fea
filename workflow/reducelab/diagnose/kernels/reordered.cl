// A device may start the groups in any order, so it may start them from the last.
size_t rl_group(uint d) { return get_num_groups(d) - 1 - get_group_id(d); }
#define get_global_id(d) (rl_group(d) * get_local_size(d) + get_local_id(d))
#define get_group_id(d) rl_group(d)

// It may also stall a work-item beside an atomic, and on a CPU only then does another come between.
void rl_stall(bool wanted)
{
    if (!wanted || get_local_id(0) || get_local_id(1)) return;
    for (volatile uint k = RL_STALL / get_num_groups(0) / get_num_groups(1); k;) k--;
}
#define RL_cmpxchg(f, p, old, new) (rl_stall(true), f(p, old, new))
#define RL_xchg(f, p, new) ({ __auto_type r_ = f(p, new); rl_stall(true); r_; })
// The group that draws the last ticket goes on at once.
#define RL_inc(f, p) ({ __auto_type r_ = f(p); rl_stall(r_ + 1 < get_num_groups(0)); r_; })
#define RL_add(f, p, v) ({ __auto_type r_ = f(p, v); rl_stall(r_ + 1 < get_num_groups(0)); r_; })
