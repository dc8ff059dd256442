/* A fake libcuda: loading bare cubins and PTX. It shares no code with the product's readers. */
#include <elf.h>

#include "cuda_fake.h"

#define INFO_PARAMETER 0x17
#define INFO_MAX_THREADS 0x05

static bool is_cubin(const char *image) { return !strncmp(image, ELFMAG, SELFMAG); }

static const Elf64_Shdr *section(const char *image, const char *prefix, const char *name)
{
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    const char *names = image + sections[header->e_shstrndx].sh_offset;
    for (int i = 0; i < header->e_shnum; i++) {
        const char *own = names + sections[i].sh_name;
        if (!strncmp(own, prefix, strlen(prefix)) && !strcmp(own + strlen(prefix), name))
            return &sections[i];
    }
    return NULL;
}

static CUresult accept_cubin(const char *image, const struct gpu *gpu, size_t *bytes, int *arch)
{
    const Elf64_Ehdr *header = (const void *)image;
    REQUIRE(header->e_machine == EM_CUDA, CUDA_ERROR_INVALID_IMAGE);
    REQUIRE(header->e_ident[EI_ABIVERSION] <= atoi(setting("FAKE_CUDA_NEWEST_ABI", "255")),
            CUDA_ERROR_INVALID_IMAGE);
    *arch = (header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0)) & 0xff;
    *bytes = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    REQUIRE(*arch / 10 == gpu->major && *arch % 10 <= gpu->minor, CUDA_ERROR_NO_BINARY_FOR_GPU);
    return CUDA_SUCCESS;
}

static CUresult accept_ptx(const char *text, const struct gpu *gpu, int *arch, char *log,
                           size_t log_bytes)
{
    const char *version = strstr(text, ".version"), *target = strstr(text, ".target");
    int major, minor, braces = 0;
    char suffix;
    REQUIRE(strcmp(setting("FAKE_CUDA_CHECK", ""), "no-compiler"), CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
    REQUIRE(version && sscanf(version, ".version %d.%d", &major, &minor) == 2 && target &&
                sscanf(target, ".target sm_%d%c", arch, &suffix) == 2,
            CUDA_ERROR_INVALID_IMAGE);
    /* CUDA 12.4 brought PTX 8.4. The rule is near enough from CUDA 11 on. */
    REQUIRE((major + 4) * 1000 + minor * 10 <= driver_version(), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    REQUIRE(*arch <= gpu->major * 10 + gpu->minor, CUDA_ERROR_NO_BINARY_FOR_GPU);
    REQUIRE(suffix != 'a' || *arch == gpu->major * 10 + gpu->minor, CUDA_ERROR_NO_BINARY_FOR_GPU);
    REQUIRE(suffix != 'f' || *arch / 10 == gpu->major, CUDA_ERROR_NO_BINARY_FOR_GPU);
    for (const char *at = text; *at; at++) {
        REQUIRE(!(*at & 0x80), CUDA_ERROR_INVALID_PTX);
        braces += (*at == '{') - (*at == '}');
    }
    if (braces) {
        snprintf(log, log_bytes, "ptxas application ptx input; fatal : Parsing error near '}'\n");
        return CUDA_ERROR_INVALID_PTX;
    }
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    ENTER();
    MAY_FAIL();
    fake_cuda.images++;
    char *log = NULL;
    size_t log_bytes = 0, bytes = strlen(image) + 1;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
            log = values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            log_bytes = (size_t)values[i];
    }
    const struct gpu *gpu = gpu_of(context->device);
    CUresult status = is_cubin(image) ? accept_cubin(image, gpu, &bytes, &fake_cuda.arch)
                                      : accept_ptx(image, gpu, &fake_cuda.arch, log, log_bytes);
    REQUIRE(!status, status);
    *module = malloc(sizeof **module);
    **module = (struct CUmod_st){context, memcpy(malloc(bytes), image, bytes), fake_cuda.arch};
    fake_cuda.modules++;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER();
    MISUSE_UNLESS(module->context == context && !has_queued(context), CUDA_ERROR_INVALID_HANDLE);
    free(module->image);
    module->context = NULL;
    fake_cuda.modules--;
    return CUDA_SUCCESS;
}

static bool read_cubin_function(const char *image, struct CUfunc_st *function)
{
    const Elf64_Shdr *info = section(image, ".nv.info.", function->name);
    const Elf64_Shdr *shared = section(image, ".nv.shared.", function->name);
    if (!info)
        return false;
    function->static_shared = shared ? shared->sh_size : 0;
    const unsigned char *at = (const void *)(image + info->sh_offset), *end = at + info->sh_size;
    for (; at < end; at += 4 + (at[0] == 4 ? *(const uint16_t *)(at + 2) : 0)) {
        const uint32_t *words = (const void *)(at + 4);
        if (at[1] == INFO_MAX_THREADS)
            function->max_threads = words[0] * words[1] * words[2];
        if (at[1] == INFO_PARAMETER) {
            function->sizes[words[1] & 0xffff] = words[2] >> 18;
            function->count++;
        }
    }
    return true;
}

static bool read_ptx_function(const char *text, struct CUfunc_st *function)
{
    char opening[160];
    snprintf(opening, sizeof opening, ".entry %s(", function->name);
    const char *at = strstr(text, opening);
    if (!at)
        return false;
    const char *cluster = strstr(at, ".reqnctapercluster");
    int *sizes = function->cluster;
    if (cluster && cluster < strchr(at, '{')) {
        sizes[1] = sizes[2] = 1;
        sscanf(cluster, ".reqnctapercluster %d, %d, %d", sizes, sizes + 1, sizes + 2);
    }
    for (const char *end = strchr(at, ')'); (at = strstr(at, ".param ")) && at < end; at++) {
        int *size = &function->sizes[function->count++], bits;
        if (sscanf(at, ".param .align %*d .b8 %*[^[][%d]", size) != 1 &&
            sscanf(at, ".param .%*c%d", &bits) == 1)
            *size = bits / 8;
    }
    return true;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER();
    MAY_FAIL();
    MISUSE_UNLESS(module->context == context, CUDA_ERROR_INVALID_HANDLE);
    struct CUfunc_st found = {.module = module, .max_threads = 1024};
    snprintf(found.name, sizeof found.name, "%s", name);
    REQUIRE((is_cubin(module->image) ? read_cubin_function : read_ptx_function)(module->image, &found),
            CUDA_ERROR_NOT_FOUND);
    found.max_dynamic_shared = DEFAULT_SHARED_BYTES - found.static_shared;
    *function = memcpy(malloc(sizeof found), &found, sizeof found);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    ENTER();
    if (attribute >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH &&
        attribute <= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH && driver_version() >= 11080) {
        *value = function->cluster[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH];
        return CUDA_SUCCESS;
    }
    MAY_FAIL();
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = function->max_threads; break;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *value = function->static_shared; break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    ENTER();
    if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
        function->allows_large_cluster = value;
        return CUDA_SUCCESS;
    }
    int most;
    cuDeviceGetAttribute(&most, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, context->device);
    MISUSE_UNLESS(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
                      value + function->static_shared <= most,
                  CUDA_ERROR_INVALID_VALUE);
    function->max_dynamic_shared = value;
    return CUDA_SUCCESS;
}
