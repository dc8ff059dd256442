/* A fake libcuda: device memory, at addresses that are invalid on the host and never reused. */
#include "cuda_fake.h"

#define FIRST_ADDRESS (0x70ULL << 56)
#define ALIGNMENT 256

static struct allocation {
    struct allocation *next;
    CUcontext context;
    CUdeviceptr address;
    size_t bytes;
    char *host;
} *allocations;

static struct allocation **find(CUdeviceptr address)
{
    struct allocation **at = &allocations;
    while (*at && address - (*at)->address >= (*at)->bytes)
        at = &(*at)->next;
    return at;
}

void *host_memory(CUcontext context, CUdeviceptr address, size_t bytes)
{
    struct allocation *found = *find(address);
    if (!found || found->context != context || bytes > found->bytes - (address - found->address))
        return NULL;
    return found->host + (address - found->address);
}

static CUresult allocate(CUcontext context, CUdeviceptr *address, size_t bytes)
{
    static CUdeviceptr next_address = FIRST_ADDRESS;
    REQUIRE(!context->fault, context->fault);
    MISUSE_UNLESS(bytes > 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(bytes <= gpu_of(context->device)->bytes, CUDA_ERROR_OUT_OF_MEMORY);
    MAY_FAIL();
    struct allocation *made = malloc(sizeof *made);
    *made = (struct allocation){allocations, context, next_address, bytes, malloc(bytes)};
    memset(made->host, 0xcd, bytes);
    allocations = made;
    *address = next_address;
    next_address += (bytes / ALIGNMENT + 2) * ALIGNMENT;
    fake_cuda.allocations++;
    fake_cuda.last_allocated = bytes;
    return CUDA_SUCCESS;
}

CUresult release(CUcontext context, CUdeviceptr address)
{
    struct allocation **at = find(address), *found = *at;
    MISUSE_UNLESS(found && found->address == address && found->context == context,
                  CUDA_ERROR_INVALID_VALUE);
    *at = found->next;
    free(found->host);
    free(found);
    fake_cuda.allocations--;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    ENTER();
    NOT_IN_CAPTURE();
    return allocate(context, address, bytes);
}

CUresult cuMemFree(CUdeviceptr address)
{
    ENTER();
    NOT_IN_CAPTURE();
    return release(context, address);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    ENTER_STREAM(stream);
    REQUIRE(strcmp(setting("FAKE_CUDA_POOLS", ""), "no"), CUDA_ERROR_NOT_SUPPORTED);
    return allocate(context, address, bytes);
}

/* A graph keeps its memory until it is destroyed. */
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER_STREAM(stream);
    CUgraph graph = capture_of(stream);
    if (!graph) {
        run_queued(context, plain(stream));
        return release(context, address);
    }
    REQUIRE(graph->allocation_count < MAX_NODES, CUDA_ERROR_OUT_OF_MEMORY);
    graph->allocations[graph->allocation_count++] = address;
    return CUDA_SUCCESS;
}

/* A transfer waits for the default stream only. Sets `host` to the memory behind `address`. */
#define TRANSFER(address, bytes)                            \
    ENTER();                                                \
    NOT_IN_CAPTURE();                                       \
    run_queued(context, NULL);                              \
    REQUIRE(!context->fault, context->fault);               \
    MAY_FAIL();                                             \
    void *host = host_memory(context, address, bytes);      \
    MISUSE_UNLESS(host, CUDA_ERROR_INVALID_VALUE)

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes)
{
    TRANSFER(to, bytes);
    memcpy(host, from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes)
{
    TRANSFER(from, bytes);
    memcpy(to, host, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes)
{
    TRANSFER(to, bytes);
    memset(host, value, bytes);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();
    struct allocation *found = *find(address);
    REQUIRE(found && attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CUDA_ERROR_INVALID_VALUE);
    *(int *)value = found->context->device;
    return CUDA_SUCCESS;
}
