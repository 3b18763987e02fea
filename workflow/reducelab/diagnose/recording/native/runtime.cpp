// Stands in for the CUDA runtime. Device memory is one mapping that is shared with the recorder,
// which is told of each allocation, copy and launch in a line of text: see device.py.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime_api.h>
#include <mutex>
#include <sstream>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <tuple>
#include <unistd.h>
#include <utility>
#include <vector>

namespace {
using Number = unsigned long;
constexpr int UNITS = 8, MOST_SHARED = 163 << 10;
thread_local cudaError_t last_error;
thread_local std::vector<std::tuple<dim3, dim3, size_t>> configurations;

struct Recorder {
    FILE *requests, *replies;
    std::mutex turn;
    Number address, size;
    bool busy = false;  // some managed memory is closed to the host
    Recorder()
    {
        Number to, from, memory;
        std::istringstream(getenv("REDUCELAB_RECORDER")) >> to >> from >> memory >> address >> size;
        requests = fdopen(to, "w");
        replies = fdopen(from, "r");
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setvbuf(stdout, nullptr, _IOLBF, 0);  // it may be stopped at any moment
        void *mapped = mmap((void *)address, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
        if (Number(mapped) != address) perror("device memory"), _Exit(1);
    }
};
Recorder &recorder() { static auto *one = new Recorder; return *one; }

template <class... Words> Number ask(const Words &...words)
{
    std::ostringstream line;
    ((line << words << ' '), ...);
    std::lock_guard<std::mutex> lock(recorder().turn);
    Number reply;
    fprintf(recorder().requests, "%s\n", line.str().c_str());
    fflush(recorder().requests);
    if (fread(&reply, sizeof reply, 1, recorder().replies) != 1) _Exit(1);
    return reply;
}

// A GPU goes on after its launch has returned. So the managed memory that a kernel wrote is closed
// until the host waits, and a touch before that is seen.
void wait(Number touched = 0)
{
    if (!std::exchange(recorder().busy, false)) return;
    mprotect((void *)recorder().address, recorder().size, PROT_READ | PROT_WRITE);
    ask("wait", touched);
}

void close_results()
{
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO | SA_RESETHAND;  // so any other fault comes again, and is fatal
    action.sa_sigaction = [](int, siginfo_t *info, void *) { wait(Number(info->si_addr)); };
    for (Number from = 0; (from = ask("busy", from + 1, 0));) {
        const Number page = from / getpagesize() * getpagesize();
        recorder().busy = !sigaction(SIGSEGV, &action, nullptr);
        mprotect((void *)page, ask("busy", from, 1) - page, PROT_NONE);
    }
}

cudaError_t status(Number code) { return code ? last_error = cudaError_t(code) : cudaSuccess; }
template <class T, class V> cudaError_t give(T *place, V value)
{
    *place = T(value);
    return cudaSuccess;
}

cudaError_t launch(const void *kernel, dim3 g, dim3 b, void **args, size_t shared, bool together)
{
    std::string bytes = "x";
    char digits[3];
    for (Number k = 0, size; (size = ask("parameter", Number(kernel), k)); k++)
        for (Number i = 0; i < size; i++) {
            snprintf(digits, 3, "%02x", ((unsigned char *)args[k])[i]);
            bytes += digits;
        }
    const Number code = ask("launch", Number(kernel), bytes, shared, together, g.x, g.y, g.z, b.x, b.y, b.z);
    close_results();
    return status(code);
}
}  // namespace

#define CALL(name, parameters, ...) cudaError_t name parameters { return __VA_ARGS__; }
#define SPAN size_t n, size_t offset, cudaMemcpyKind kind
#define AT_SYMBOL ((char *)ask("symbol", Number(symbol)) + offset)
extern "C" {
void reducelab_lacks(const char *name) { ask("lack", name); }
void reducelab_waits() { wait(); }
void **__cudaRegisterFatBinary(void *) { return (void **)&recorder(); }
CALL(__cudaRegisterFunction, (void **, Number host, char *, char *name),
     status(ask("register", host, name)))
CALL(__cudaRegisterVar, (void **, Number host, char *, char *name),
     status(ask("register", host, name)))
CALL(__cudaRegisterManagedVar, (void **, void **host, char *, char *name),
     ask("register", Number(host), name), give(host, ask("symbol", Number(host))))
char __cudaInitModule(void **) { return 1; }
CALL(__cudaPushCallConfiguration, (dim3 grid, dim3 block, size_t shared),
     configurations.push_back({grid, block, shared}), cudaSuccess)
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared)
{
    std::tie(*grid, *block, *shared) = configurations.back();
    configurations.pop_back();
    return cudaSuccess;
}
CALL(__cudaGetKernel, (const void **kernel, const void *host), give(kernel, host))
CALL(__cudaLaunchKernel, (const void *k, dim3 g, dim3 b, void **args, size_t shared),
     launch(k, g, b, args, shared, false))
CALL(cudaLaunchKernel, (const void *k, dim3 g, dim3 b, void **args, size_t shared, cudaStream_t),
     launch(k, g, b, args, shared, false))
CALL(cudaLaunchCooperativeKernel,
     (const void *k, dim3 g, dim3 b, void **args, size_t shared, cudaStream_t),
     launch(k, g, b, args, shared, true))
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *c, const void *kernel, void **args)
{
    bool cooperative = false;
    for (unsigned k = 0; k < c->numAttrs; k++)
        if (c->attrs[k].id == cudaLaunchAttributeCooperative) cooperative = c->attrs[k].val.cooperative;
    return launch(kernel, c->gridDim, c->blockDim, args, c->dynamicSmemBytes, cooperative);
}

CALL(cudaMalloc, (void **p, size_t n), give(p, ask("allocate", n, "device")))
CALL(cudaMallocPitch, (void **p, size_t *pitch, size_t width, size_t height),
     cudaMalloc(p, height * (*pitch = (width + 511) / 512 * 512)))
CALL(cudaMallocManaged, (void **p, size_t n, unsigned), give(p, ask("allocate", n, "managed")))
CALL(cudaMallocHost, (void **p, size_t n), give(p, ask("allocate", n, "pinned")))
CALL(cudaHostAlloc, (void **p, size_t n, unsigned), cudaMallocHost(p, n))
CALL(cudaHostGetDevicePointer, (void **p, void *host, unsigned),
     ask("holds", Number(host)) ? give(p, host) : status(ask("lack", "cudaHostRegister")))
CALL(cudaFree, (void *p), wait(), status(ask("free", Number(p))))
CALL(cudaFreeHost, (void *p), cudaFree(p))
CALL(cudaMemset, (void *p, int byte, size_t n), status(ask("fill", Number(p), n, byte & 255)))
cudaError_t cudaMemcpy(void *to, const void *from, size_t n, cudaMemcpyKind kind)
{
    wait();
    if (const Number refused = ask("copy", Number(to), Number(from), n, int(kind))) return status(refused);
    memmove(to, from, n);
    ask("copied", Number(to), n);
    return cudaSuccess;
}
cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t pitch, size_t width,
                         size_t height, cudaMemcpyKind kind)
{
    cudaError_t refused = cudaSuccess;
    for (size_t row = 0; row < height && !refused; row++)
        refused = cudaMemcpy((char *)to + row * to_pitch, (char *)from + row * pitch, width, kind);
    return refused;
}
CALL(cudaMemcpyToSymbol, (const void *symbol, const void *from, SPAN),
     cudaMemcpy(AT_SYMBOL, from, n, kind))
CALL(cudaMemcpyFromSymbol, (void *to, const void *symbol, SPAN), cudaMemcpy(to, AT_SYMBOL, n, kind))
CALL(cudaGetSymbolAddress, (void **p, const void *symbol), give(p, ask("symbol", Number(symbol))))

CALL(cudaGetLastError, (), std::exchange(last_error, cudaSuccess))
CALL(cudaPeekAtLastError, (), last_error)
const char *cudaGetErrorString(cudaError_t code) { return code ? "invalid argument" : "no error"; }
const char *cudaGetErrorName(cudaError_t code) { return cudaGetErrorString(code); }
CALL(cudaGetDevice, (int *device), give(device, 0))
CALL(cudaGetDeviceCount, (int *count), give(count, 1))
CALL(cudaDriverGetVersion, (int *version), give(version, CUDART_VERSION))
CALL(cudaRuntimeGetVersion, (int *version), give(version, CUDART_VERSION))
CALL(cudaMemGetInfo, (size_t *unused, size_t *total), give(unused, *total = 1 << 29))
CALL(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t, cudaEvent_t), give(milliseconds, 1))
CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
     (int *blocks, const void *, int threads, size_t),
     give(blocks, 2048 / std::max(threads, 64)))
CALL(cudaFuncGetAttributes, (cudaFuncAttributes *a, const void *),
     *a = {}, a->maxThreadsPerBlock = 1024, a->numRegs = 32,
     a->maxDynamicSharedSizeBytes = 48 << 10, give(&a->ptxVersion, a->binaryVersion = 80))

// Each is an attribute, the property that says the same, and its value. Other attributes are 1,
// since programs divide by clock rates.
#define FACTS(X) \
    X(MaxThreadsPerBlock, maxThreadsPerBlock, 1024) X(WarpSize, warpSize, 32) \
    X(MultiProcessorCount, multiProcessorCount, UNITS) X(MaxBlockDimX, maxThreadsDim[0], 1024) \
    X(MaxBlockDimY, maxThreadsDim[1], 1024) X(MaxBlockDimZ, maxThreadsDim[2], 64) \
    X(MaxGridDimX, maxGridSize[0], 0x7fffffff) X(MaxGridDimY, maxGridSize[1], 65535) \
    X(MaxGridDimZ, maxGridSize[2], 65535) X(ComputeCapabilityMajor, major, 8) \
    X(ComputeCapabilityMinor, minor, 0) X(L2CacheSize, l2CacheSize, 1 << 22) \
    X(MaxSharedMemoryPerBlock, sharedMemPerBlock, 48 << 10) \
    X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin, MOST_SHARED) \
    X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor, MOST_SHARED) \
    X(TotalConstantMemory, totalConstMem, 65536) \
    X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor, 2048) \
    X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor, 32) \
    X(MaxRegistersPerBlock, regsPerBlock, 65536) \
    X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor, 65536) \
    X(CooperativeLaunch, cooperativeLaunch, 1) X(ManagedMemory, managedMemory, 1) \
    X(CanMapHostMemory, canMapHostMemory, 1) X(UnifiedAddressing, unifiedAddressing, 1) \
    X(GlobalMemoryBusWidth, memoryBusWidth, 256)
#define ATTRIBUTE(name, property, value) attribute == cudaDevAttr##name ? value :
#define PROPERTY(name, property, value) p->property = value,
CALL(cudaDeviceGetAttribute, (int *answer, cudaDeviceAttr attribute, int),
     give(answer, FACTS(ATTRIBUTE) attribute != cudaDevAttrComputeMode))
CALL(cudaGetDeviceProperties, (cudaDeviceProp *p, int),
     *p = {}, FACTS(PROPERTY) strcpy(p->name, "reducelab"), give(&p->totalGlobalMem, 1 << 29))
}
