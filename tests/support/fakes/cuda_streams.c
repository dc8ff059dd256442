/* A fake libcuda: streams, events and graph capture. A capture is as strict as the global mode. */
#include "cuda_fake.h"

#define MAX_STREAMS 64

static struct CUstream_st streams[MAX_STREAMS];
static int stream_count;
struct CUevent_st { CUstream stream; CUgraph capture; };

CUstream plain(CUstream stream) { return stream == CU_STREAM_LEGACY ? NULL : stream; }

bool belongs(CUstream stream, CUcontext context)
{
    return !plain(stream) ||
           (stream >= streams && stream < streams + stream_count && stream->context == context);
}

CUgraph capture_of(CUstream stream) { return plain(stream) ? stream->capture : NULL; }

bool is_any_capturing(void)
{
    for (int i = 0; i < stream_count; i++)
        if (streams[i].capture)
            return true;
    return false;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    (void)flags;
    ENTER();
    REQUIRE(stream_count < MAX_STREAMS, CUDA_ERROR_OUT_OF_MEMORY);
    (*stream = &streams[stream_count++])->context = context;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER();
    MAY_FAIL();
    MISUSE_UNLESS(flags == CU_EVENT_DISABLE_TIMING, CUDA_ERROR_INVALID_VALUE);
    *event = calloc(1, sizeof **event);
    fake_cuda.events++;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    ENTER();
    free(event);
    fake_cuda.events--;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER_STREAM(stream);
    MAY_FAIL();
    *event = (struct CUevent_st){plain(stream), capture_of(stream)};
    return CUDA_SUCCESS;
}

/* Runs the awaited work at once, which is one of the orders that a GPU may choose. */
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER_STREAM(stream);
    MAY_FAIL();
    MISUSE_UNLESS(!flags && event->capture == capture_of(stream), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    if (!event->capture)
        run_queued(context, event->stream);
    fake_cuda.orders++;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    ENTER_STREAM(stream);
    REQUIRE(plain(stream) || !is_any_capturing(), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    *status = capture_of(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    (void)mode;
    ENTER_STREAM(stream);
    MISUSE_UNLESS(plain(stream) && !stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    stream->capture = calloc(1, sizeof *stream->capture);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER_STREAM(stream);
    *graph = stream->capture;
    stream->capture = NULL;
    return CUDA_SUCCESS;
}

/* A graph is its own executable form. */
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    (void)flags;
    *executable = (CUgraphExec)graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) { return (void)executable, CUDA_SUCCESS; }

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    ENTER_STREAM(stream);
    CUgraph graph = (CUgraph)executable;
    run_queued(context, plain(stream));
    for (int i = 0; i < graph->launch_count && !context->fault; i++)
        context->fault = run_kernel(&graph->launches[i]);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER();
    for (int i = 0; i < graph->allocation_count; i++)
        release(context, graph->allocations[i]);
    free(graph);
    return CUDA_SUCCESS;
}
