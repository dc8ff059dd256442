/* A fake libcuda: host versions of the test kernels, chosen by name. Other kernels do nothing. */
#include "cuda_fake.h"

#define VALUE(type, index) (*(const type *)launch->values[index])
/* The first `count` elements behind a pointer argument, which must be this device's memory. */
#define ARRAY(type, name, index, count)                                                        \
    type *name = host_memory(launch->function->module->context, VALUE(CUdeviceptr, index),     \
                             (count) * sizeof(type));                                          \
    REQUIRE(name || !(count), CUDA_ERROR_ILLEGAL_ADDRESS)

static size_t at_most(size_t count, size_t limit) { return count < limit ? count : limit; }

CUresult run_kernel(const struct launch *launch)
{
    const char *name = launch->function->name;
    size_t threads = (size_t)launch->grid[0] * launch->block[0];
    if (!strcmp(name, "saxpy")) {
        size_t count = VALUE(int, 0) > 0 ? at_most(VALUE(int, 0), threads) : 0;
        ARRAY(float, x, 2, count);
        ARRAY(float, y, 3, count);
        for (size_t i = 0; i < count; i++)
            y[i] += VALUE(float, 1) * x[i];
    } else if (!strcmp(name, "mixed")) {
        ARRAY(float, out, 1, launch->block[0]);
        for (size_t i = 0; i < launch->block[0]; i++)
            out[i] = VALUE(signed char, 0) + VALUE(int, 2) + (&VALUE(double, 3))[4] + VALUE(double, 4);
    } else if (!strcmp(name, "_ZN4demo4fillIfEEvPT_S1_")) {
        ARRAY(float, out, 0, threads);
        for (size_t i = 0; i < threads; i++)
            out[i] = VALUE(float, 1);
    } else if (!strcmp(name, "cluster_ranks") || !strcmp(name, "count_blocks")) {
        bool counts = !strcmp(name, "count_blocks");
        REQUIRE(counts ? launch->cooperative : launch->cluster[0], CUDA_ERROR_LAUNCH_FAILED);
        ARRAY(unsigned, out, 0, launch->grid[0]);
        for (size_t i = 0; i < launch->grid[0]; i++)
            out[i] = counts ? launch->grid[0] : i % launch->cluster[0];
    } else if (!strcmp(name, "gpucompat_check")) {
        size_t count = at_most(VALUE(unsigned, 1), threads);
        ARRAY(unsigned, numbers, 0, count);
        int status = behave("FAKE_CUDA_CHECK");
        for (size_t i = 0; i < count; i++)
            numbers[i] = numbers[i] * numbers[i] + i;
        if (!strcmp(setting("FAKE_CUDA_CHECK", ""), "wrong"))
            numbers[7] ^= 1;
        return status;
    }
    return CUDA_SUCCESS;
}
