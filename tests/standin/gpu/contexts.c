/* Contexts, streams and device addresses. Handles are never freed, so a stale one can be recognized. */
#include "sim.h"

/* Nothing is behind device addresses. They lie outside user space, so the host cannot touch them. */
#define FIRST_DEVICE_ADDRESS (UINT64_C(1) << 60)

enum {
    FIRST_STREAM_ID = 7,
    ALLOCATION_ALIGNMENT = 256,
};

static CUcontext _Atomic contexts;
static CUstream _Atomic streams;
static _Atomic uint32_t next_context_id = 1, next_stream_id = FIRST_STREAM_ID;
static _Atomic uint64_t next_address = FIRST_DEVICE_ADDRESS;

/* Held through the callbacks, so that no thread uses a primary context before its creation is announced. */
static pthread_mutex_t primary_lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primaries[SIM_MAX_DEVICES];

static CUcontext allocate_context(int device)
{
    CUcontext context = sim_zalloc(1, sizeof(*context));
    context->device = device;
    context->null_stream.context = context;
    context->next = contexts;
    while (!atomic_compare_exchange_weak(&contexts, &context->next, context))
        continue;
    return context;
}

static void bring_to_life(CUcontext context)
{
    context->null_stream.id = next_stream_id++;
    context->id = next_context_id++;
    sim_notify(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context, NULL);
}

CUcontext sim_context_create(int device)
{
    CUcontext context = allocate_context(device);
    bring_to_life(context);
    return context;
}

void sim_context_destroy(CUcontext context)
{
    sim_synchronize("destroying a context", context, NULL);
    sim_notify(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context, NULL);
    context->id = 0;
}

/* After a reset the handle is the same and the id is new. */
CUcontext sim_primary_context(int device)
{
    pthread_mutex_lock(&primary_lock);
    if (!primaries[device])
        primaries[device] = allocate_context(device);
    CUcontext context = primaries[device];
    if (!context->id)
        bring_to_life(context);
    pthread_mutex_unlock(&primary_lock);
    return context;
}

void sim_primary_context_reset(int device)
{
    pthread_mutex_lock(&primary_lock);
    if (sim_context_alive(primaries[device]))
        sim_context_destroy(primaries[device]);
    pthread_mutex_unlock(&primary_lock);
}

bool sim_context_alive(CUcontext context)
{
    for (CUcontext each = contexts; each; each = each->next)
        if (each == context)
            return each->id != 0;
    return false;
}

CUcontext sim_contexts(void)
{
    return contexts;
}

CUstream sim_stream_create(CUcontext context, bool non_blocking)
{
    CUstream stream = sim_zalloc(1, sizeof(*stream));
    stream->context = context;
    stream->id = next_stream_id++;
    stream->non_blocking = non_blocking;
    stream->next = streams;
    while (!atomic_compare_exchange_weak(&streams, &stream->next, stream))
        continue;
    sim_notify(CUPTI_CBID_RESOURCE_STREAM_CREATED, context, stream);
    return stream;
}

CUstream sim_stream(CUcontext context, CUstream handle)
{
    bool is_default = !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
    if (!is_default)
        return handle;
    return context ? &context->null_stream : NULL;
}

CUdeviceptr sim_allocate(size_t bytes)
{
    return atomic_fetch_add(&next_address, (bytes / ALLOCATION_ALIGNMENT + 1) * ALLOCATION_ALIGNMENT);
}

bool sim_is_device_address(CUdeviceptr address)
{
    return address >= FIRST_DEVICE_ADDRESS;
}
