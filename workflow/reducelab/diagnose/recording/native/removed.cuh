// What newer toolkits have removed and older programs still call. A program's own overloads win.
#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset

#define RL_OLD_SHUFFLE(name) \
    template <class T> __device__ T name(T value, int lane, int width = 32) \
    { \
        return name##_sync(__activemask(), value, lane, width); \
    }
RL_OLD_SHUFFLE(__shfl)
RL_OLD_SHUFFLE(__shfl_up)
RL_OLD_SHUFFLE(__shfl_down)
RL_OLD_SHUFFLE(__shfl_xor)
#define __ballot(vote) __ballot_sync(__activemask(), vote)
