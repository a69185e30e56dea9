/* Stream capture and graphs. A graph is a chain: the work of one stream, in order. */
#include "sim.h"

#include <stdlib.h>

struct CUgraph_st {
    struct sim_work *nodes;
    size_t count, capacity;

    /* While it is being captured. */
    CUstream stream;
    CUstreamCaptureMode mode;
    pthread_t thread;
    CUgraph next;
};

struct CUgraphExec_st {
    uint32_t id;
    struct sim_work *nodes;
    size_t count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUgraph captures;
static _Atomic uint32_t next_graph_id = 1;

/* The link that points at the stream's capture, or the null one at the end of the list. */
static CUgraph *find_capture(CUstream stream)
{
    CUgraph *link = &captures;
    while (*link && (*link)->stream != stream)
        link = &(*link)->next;
    return link;
}

CUresult sim_capture_begin(CUstream stream, CUstreamCaptureMode mode)
{
    if (stream == &stream->context->null_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    pthread_mutex_lock(&lock);
    CUgraph *link = find_capture(stream);
    bool is_new = !*link;
    if (is_new) {
        *link = sim_zalloc(1, sizeof(**link));
        **link = (struct CUgraph_st){.stream = stream, .mode = mode, .thread = pthread_self()};
    }
    pthread_mutex_unlock(&lock);
    return is_new ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult sim_capture_end(CUstream stream, CUgraph *graph)
{
    pthread_mutex_lock(&lock);
    CUgraph *link = find_capture(stream);
    *graph = *link;
    if (*link)
        *link = (*link)->next;
    pthread_mutex_unlock(&lock);
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

bool sim_capture_add(CUstream stream, const struct sim_work *work)
{
    pthread_mutex_lock(&lock);
    CUgraph graph = *find_capture(stream);
    if (graph) {
        graph->nodes = sim_grow(graph->nodes, graph->count, &graph->capacity, sizeof(*work));
        graph->nodes[graph->count++] = *work;
    }
    pthread_mutex_unlock(&lock);
    return graph != NULL;
}

static bool disturbs(CUgraph capture, CUcontext context, CUstream stream)
{
    if (stream ? capture->stream == stream : capture->stream->context == context)
        return true;
    if (capture->mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        return pthread_equal(capture->thread, pthread_self());
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

void sim_forbid_during_capture(const char *caller, CUcontext context, CUstream stream)
{
    pthread_mutex_lock(&lock);
    for (CUgraph capture = captures; capture; capture = capture->next)
        if (disturbs(capture, context, stream))
            sim_violation("%s while a stream is being captured", caller);
    pthread_mutex_unlock(&lock);
}

CUgraphExec sim_graph_instantiate(CUgraph graph)
{
    CUgraphExec executable = sim_zalloc(1, sizeof(*executable));
    executable->id = next_graph_id++;
    executable->count = graph->count;
    executable->nodes = sim_zalloc(graph->count, sizeof(*graph->nodes));
    for (size_t i = 0; i < graph->count; i++) {
        executable->nodes[i] = graph->nodes[i];
        executable->nodes[i].graph_id = executable->id;
        executable->nodes[i].graph_node = (uint32_t)i;
    }
    return executable;
}

void sim_graph_launch(CUgraphExec executable, CUstream stream)
{
    for (size_t i = 0; i < executable->count; i++) {
        struct sim_work node = executable->nodes[i];
        sim_submit(stream, &node);
    }
}

void sim_graph_destroy(CUgraph graph)
{
    free(graph->nodes);
    free(graph);
}

void sim_graph_exec_destroy(CUgraphExec executable)
{
    free(executable->nodes);
    free(executable);
}
