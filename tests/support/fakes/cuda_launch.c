/* A fake libcuda: launches and waits. No stream waits for another unasked, as if all were non-blocking. */
#include "cuda_fake.h"

#define MAX_QUEUED 256
#define MAX_COOPERATIVE_BLOCKS 1024

static struct launch queue[MAX_QUEUED];
static int queued;

static CUcontext context_of(const struct launch *launch) { return launch->function->module->context; }

bool has_queued(CUcontext context)
{
    for (int i = 0; i < queued; i++)
        if (context_of(&queue[i]) == context)
            return true;
    return false;
}

void run_queued(CUcontext context, CUstream stream)
{
    int kept = 0;
    for (int i = 0; i < queued; i++) {
        if (context_of(&queue[i]) != context || (stream != ALL_STREAMS && queue[i].stream != stream))
            queue[kept++] = queue[i];
        else if (!context->fault)
            context->fault = run_kernel(&queue[i]);
    }
    queued = kept;
}

static CUresult wait_for(CUstream stream)
{
    /* Gives up after a while, so that a caller that holds the GIL fails and does not hang. */
    for (int tries = 0; __atomic_load_n(&fake_cuda.gate, __ATOMIC_SEQ_CST); tries++) {
        __sync_bool_compare_and_swap(&fake_cuda.gate, 1, 2);
        REQUIRE(tries < 20000, CUDA_ERROR_UNKNOWN);
        usleep(1000);
    }
    ENTER();
    NOT_IN_CAPTURE();
    MISUSE_UNLESS(stream == ALL_STREAMS || belongs(stream, context), CUDA_ERROR_INVALID_HANDLE);
    run_queued(context, plain(stream));
    return context->fault;
}

CUresult cuStreamSynchronize(CUstream stream) { return wait_for(stream); }

CUresult cuCtxSynchronize(void) { return wait_for(ALL_STREAMS); }

static CUresult check_cluster(const struct launch *launch)
{
    const struct CUfunc_st *function = launch->function;
    unsigned blocks = 1;
    MISUSE_UNLESS(gpu_of(context_of(launch)->device)->major >= 9, CUDA_ERROR_NOT_SUPPORTED);
    for (int i = 0; i < 3; i++) {
        unsigned size = launch->cluster[i], required = function->cluster[i];
        MISUSE_UNLESS(size && launch->grid[i] % size == 0 && (!required || size == required),
                      CUDA_ERROR_INVALID_CLUSTER_SIZE);
        blocks *= size;
    }
    REQUIRE(blocks <= (function->allows_large_cluster ? 16 : 8), CUDA_ERROR_INVALID_CLUSTER_SIZE);
    return CUDA_SUCCESS;
}

static CUresult submit(const CUlaunchConfig *c, CUfunction function, void **values, void **extra)
{
    ENTER_STREAM(c->hStream);
    MISUSE_UNLESS(function->module->context == context, CUDA_ERROR_INVALID_HANDLE);
    if (fake_cuda.dry)
        return CUDA_SUCCESS;
    REQUIRE(!context->fault, context->fault);
    MAY_FAIL();
    struct launch launch = {.grid = {c->gridDimX, c->gridDimY, c->gridDimZ},
                            .block = {c->blockDimX, c->blockDimY, c->blockDimZ},
                            .shared = c->sharedMemBytes, .count = function->count,
                            .stream = plain(c->hStream), .function = function};
    uint64_t blocks = (uint64_t)c->gridDimX * c->gridDimY * c->gridDimZ;
    uint64_t threads = (uint64_t)c->blockDimX * c->blockDimY * c->blockDimZ;
    MISUSE_UNLESS(blocks && c->gridDimY < 65536 && c->gridDimZ < 65536 && threads &&
                      c->blockDimZ <= 64 && threads <= (uint64_t)function->max_threads &&
                      launch.shared <= (unsigned)function->max_dynamic_shared && !extra,
                  CUDA_ERROR_INVALID_VALUE);
    for (unsigned i = 0; i < c->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &c->attrs[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
            launch.cooperative = attribute->value.cooperative;
            continue;
        }
        MISUSE_UNLESS(attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CUDA_ERROR_INVALID_VALUE);
        memcpy(launch.cluster, &attribute->value.clusterDim, sizeof launch.cluster);
        CUresult status = check_cluster(&launch);
        REQUIRE(!status, status);
    }
    REQUIRE(!launch.cooperative || blocks <= MAX_COOPERATIVE_BLOCKS, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    for (int i = 0; i < function->count; i++)
        memcpy(launch.values[i], values[i], function->sizes[i]);
    fake_cuda.last = launch;

    CUgraph graph = capture_of(c->hStream);
    if (graph) {
        REQUIRE(graph->launch_count < MAX_NODES, CUDA_ERROR_OUT_OF_MEMORY);
        graph->launches[graph->launch_count++] = launch;
        return CUDA_SUCCESS;
    }
    if (queued == MAX_QUEUED)
        run_queued(context, ALL_STREAMS);
    queue[queued++] = launch;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **values, void **extra)
{
    return submit(config, function, values, extra);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned x,
                        unsigned y, unsigned z, unsigned shared, CUstream stream, void **values,
                        void **extra)
{
    return submit(&(CUlaunchConfig){gx, gy, gz, x, y, z, shared, stream, NULL, 0}, function, values, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz,
                                   unsigned x, unsigned y, unsigned z, unsigned shared,
                                   CUstream stream, void **values)
{
    CUlaunchAttribute yes = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    return submit(&(CUlaunchConfig){gx, gy, gz, x, y, z, shared, stream, &yes, 1}, function, values, NULL);
}
