/* A DLPack exchange table that calls torch's own, and then says that a CPU tensor is on GPU 0. */
#include <ATen/dlpack.h>

static const DLPackExchangeAPI *torchs;
static DLPackExchangeAPI table;
/* Tests set these: what to add to a tensor's address, and torch's supposed current stream. */
uintptr_t shift;
void *stream;

static void move_to_gpu(DLTensor *tensor)
{
    tensor->device = (DLDevice){kDLCUDA, 0};
    if (tensor->data)
        tensor->data = (void *)((uintptr_t)tensor->data + shift);
}

static int describe(void *object, DLTensor *tensor)
{
    int status = torchs->dltensor_from_py_object_no_sync(object, tensor);
    if (!status)
        move_to_gpu(tensor);
    return status;
}

static int export(void *object, DLManagedTensorVersioned **managed)
{
    int status = torchs->managed_tensor_from_py_object_no_sync(object, managed);
    if (!status)
        move_to_gpu(&(*managed)->dl_tensor);
    return status;
}

/* torch's own answer for a GPU would start the CUDA runtime, so it is asked about the CPU. */
static int current_stream(DLDeviceType kind, int32_t index, void **answer)
{
    int status = torchs->current_work_stream(kDLCPU, index, answer);
    *answer = stream;
    return kind == kDLCUDA ? status : -1;
}

const DLPackExchangeAPI *wrap(const DLPackExchangeAPI *theirs, int can_describe)
{
    table = *(torchs = theirs);
    table.managed_tensor_from_py_object_no_sync = export;
    table.dltensor_from_py_object_no_sync = can_describe ? describe : NULL;
    table.current_work_stream = current_stream;
    return &table;
}
