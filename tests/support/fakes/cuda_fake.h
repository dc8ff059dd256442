/* What the parts of the fake libcuda share. */
#pragma once

#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "config.h"

#define DEFAULT_SHARED_BYTES (48 * 1024)

#define REQUIRE(condition, error) \
    do {                          \
        if (!(condition))         \
            return error;         \
    } while (0)
#define NEED_INIT() REQUIRE(is_initialised(), CUDA_ERROR_NOT_INITIALIZED)
#define NEED_DEVICE(device) \
    NEED_INIT();            \
    REQUIRE(gpu_of(device), CUDA_ERROR_INVALID_DEVICE)

extern bool was_forked;
bool is_initialised(void);
int driver_version(void);
const struct gpu *gpu_of(CUdevice device);

/* ---- Launching. Each entry point that touches shared state starts with ENTER(). ---- */

#define MAX_PARAMETERS 32
#define MAX_PARAMETER_BYTES 40

struct CUctx_st {
    CUdevice device;
    int shares;
    CUresult fault; /* After a kernel faults, every later call fails. */
};

struct CUfunc_st {
    char name[128];
    struct CUmod_st *module;
    int count, sizes[MAX_PARAMETERS], max_threads, static_shared, max_dynamic_shared;
    int cluster[3], allows_large_cluster;
};

struct CUmod_st {
    CUcontext context; /* NULL once unloaded. Modules are never freed, to catch later use. */
    char *image;
    int arch;
};

struct launch {
    unsigned grid[3], block[3], shared, count, cluster[3], cooperative;
    CUstream stream;
    struct CUfunc_st *function;
    _Alignas(8) char values[MAX_PARAMETERS][MAX_PARAMETER_BYTES];
};

#define MAX_NODES 16

struct CUgraph_st {
    int launch_count, allocation_count;
    struct launch launches[MAX_NODES];
    CUdeviceptr allocations[MAX_NODES];
};

struct CUstream_st {
    CUcontext context;
    CUgraph capture; /* The graph that takes this stream's work, or NULL. */
};

/* Tests read and set this through ctypes; tests/support/fake_gpu.py has the same fields. */
extern struct state {
    int allocations, modules, shares, events;
    int misuses;    /* Calls that a correct program never makes. */
    int images;     /* The number of images passed to the driver. */
    int arch;       /* The target of the last image. */
    int fail_after; /* If N > 0, the Nth call from now runs out of memory. */
    int gate;       /* Set to 1 to block waits. A blocked wait changes it to 2. */
    int dry;        /* Launches check only the context and function, and run nothing. */
    int orders;     /* The number of times that a stream was made to wait for an event. */
    int last_allocated; /* In bytes. */
    struct launch last;
} fake_cuda;

CUcontext current_context(void);
CUresult check_context(void);
bool fails_now(void);
pthread_mutex_t *lock(void);
void unlock(pthread_mutex_t **held);
/* The host memory behind a range of `context`'s device memory, or NULL. */
void *host_memory(CUcontext context, CUdeviceptr address, size_t bytes);
/* Kernels run only when something waits for their stream, so a missing wait gives stale data. */
void run_queued(CUcontext context, CUstream stream);
bool has_queued(CUcontext context);
CUresult run_kernel(const struct launch *launch);
CUresult release(CUcontext context, CUdeviceptr address);
/* NULL for both handles of the default stream. */
CUstream plain(CUstream stream);
bool belongs(CUstream stream, CUcontext context);
CUgraph capture_of(CUstream stream);
bool is_any_capturing(void);
#define ALL_STREAMS ((CUstream)-1)

#define MISUSE_UNLESS(condition, error) REQUIRE(condition, (fake_cuda.misuses++, error))
#define LOCK() pthread_mutex_t *held __attribute__((cleanup(unlock), unused)) = lock()
#define ENTER()                                 \
    LOCK();                                     \
    CUresult entry_status = check_context();    \
    REQUIRE(!entry_status, entry_status);       \
    CUcontext context = current_context();      \
    (void)context
#define ENTER_STREAM(stream) \
    ENTER();                 \
    MISUSE_UNLESS(belongs(stream, context), CUDA_ERROR_INVALID_HANDLE)
#define NOT_IN_CAPTURE() MISUSE_UNLESS(!is_any_capturing(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
#define MAY_FAIL() REQUIRE(!fails_now(), CUDA_ERROR_OUT_OF_MEMORY)
