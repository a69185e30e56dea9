/* Ranges, marks and resources. */
#include "recorder/names.h"
#include "recorder/record.h"
#include "recorder/recorder.h"
#include "sources/nvtx/internal.h"

enum {
    ID_BLOCK = 1024
};

_Static_assert((int)PAYLOAD_UINT64 == NVTX_PAYLOAD_TYPE_UNSIGNED_INT64 &&
                   (int)PAYLOAD_FLOAT == NVTX_PAYLOAD_TYPE_FLOAT,
               "payload types are recorded as NVTX numbers them");

static _Atomic uint64_t id_blocks_taken;
static FAST_THREAD_LOCAL _Atomic uint64_t last_id;

/* Range ids and resource handles. Threads take them in blocks, so that they share no cache line. */
static uint64_t new_id(void)
{
    uint64_t last = atomic_load_explicit(&last_id, memory_order_relaxed), id;
    /* The exchange fails only if a signal handler took an id in between. */
    do
        id = last % ID_BLOCK ? last + 1 : id_blocks_taken++ * ID_BLOCK + 1;
    while (!atomic_compare_exchange_weak_explicit(&last_id, &last, id, memory_order_relaxed,
                                                  memory_order_relaxed));
    return id;
}

/* A process's first event is what starts the recording. */
ALWAYS_INLINE bool nvtx_recorded(void)
{
    uint32_t gate = atomic_load_explicit(&self->gate, memory_order_relaxed);
    if (UNLIKELY(gate == GATE_UNDECIDED))
        gate = recorder_wake();
    return gate >= GATE_FIRST_EPOCH && !atomic_load_explicit(&self->nvtx_off, memory_order_relaxed);
}

ALWAYS_INLINE nvtxEventAttributes_t narrow(const char *message)
{
    return (nvtxEventAttributes_t){.messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = message};
}

ALWAYS_INLINE nvtxEventAttributes_t wide(const wchar_t *message)
{
    return (nvtxEventAttributes_t){.messageType = NVTX_MESSAGE_TYPE_UNICODE, .message.unicode = message};
}

ALWAYS_INLINE const nvtxEventAttributes_t *or_empty(const nvtxEventAttributes_t *attributes)
{
    static const nvtxEventAttributes_t empty;
    return LIKELY(attributes) ? attributes : &empty;
}

/* For `start=range:NAME`, in whichever form the name comes. */
static void offer_start(uint32_t domain, int32_t type, nvtxMessageValue_t message)
{
    if (!message.ascii)
        return;
    const char *wanted = recorder_settings()->start_range;
    size_t length = strlen(wanted);
    char utf8[sizeof recorder_settings()->start_range];
    bool matches = false;
    if (type == NVTX_MESSAGE_TYPE_ASCII) {
        matches = strcmp(message.ascii, wanted) == 0;
    } else if (type == NVTX_MESSAGE_TYPE_UNICODE && wide_to_utf8(NULL, message.unicode) == length) {
        matches = memcmp(utf8, wanted, wide_to_utf8(utf8, message.unicode)) == 0;
    } else if (type == NVTX_MESSAGE_TYPE_REGISTERED) {
        const struct name *name = name_intern(NAME_STRING, domain, wanted, length);
        matches = name && name->id == handle_id(message.registered);
    }
    if (matches)
        recorder_start_if_watching();
}

/* Fills in what all events share, and leaves the rest of `struct_size`, and the commit, to the caller. */
ALWAYS_INLINE void *begin_event(enum record_kind kind, size_t struct_size, nvtxDomainHandle_t domain,
                                const nvtxEventAttributes_t *attributes)
{
    int32_t type = attributes->messageType;
    nvtxMessageValue_t message = attributes->message;
    if (UNLIKELY(!nvtx_recorded())) {
        if ((kind != RECORD_push && kind != RECORD_range_start) || LIKELY(self->gate != GATE_WATCHING))
            return NULL;
        offer_start(handle_id(domain), type, message);
        if (!nvtx_recorded())
            return NULL;
    }

    size_t length = 0;
    if (type == NVTX_MESSAGE_TYPE_ASCII && message.ascii)
        length = strnlen(message.ascii, TEXT_MAX_BYTES);
    else if (type == NVTX_MESSAGE_TYPE_UNICODE && message.unicode)
        length = wide_to_utf8(NULL, message.unicode);
    struct event_record *event = record_begin(kind, record_size(struct_size, length));
    if (UNLIKELY(!event))
        return NULL;

    uint32_t payload_type = (uint32_t)attributes->payloadType <= PAYLOAD_FLOAT ? attributes->payloadType : 0;
    bool has_color = attributes->colorType == NVTX_COLOR_ARGB;
    event->domain = handle_id(domain);
    event->string_id = type == NVTX_MESSAGE_TYPE_REGISTERED ? handle_id(message.registered) : 0;
    event->name = length;
    event->category = attributes->category;
    event->style = payload_type | (has_color ? STYLE_HAS_COLOR : 0);
    event->color = has_color ? attributes->color : 0;
    event->payload = !payload_type                    ? 0
                     : payload_type >= PAYLOAD_UINT32 ? attributes->payload.uiValue
                                                      : attributes->payload.ullValue;
    if (length && type == NVTX_MESSAGE_TYPE_ASCII)
        memcpy((char *)event + struct_size, message.ascii, length);
    else if (length)
        wide_to_utf8((char *)event + struct_size, message.unicode);
    return event;
}

#define BEGIN_EVENT(kind, domain, attributes) \
    ((struct kind##_record *)begin_event(RECORD_##kind, sizeof(struct kind##_record), domain, attributes))

ALWAYS_INLINE int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    struct push_record *record = BEGIN_EVENT(push, domain, attributes);
    if (record)
        record_commit(record);
    int *depth = push_depth(handle_id(domain));
    return LIKELY(depth) ? (*depth)++ : NVTX_NO_PUSH_POP_TRACKING;
}

ALWAYS_INLINE int pop(nvtxDomainHandle_t domain)
{
    if (nvtx_recorded())
        RECORD(pop, .domain = handle_id(domain));
    int *depth = push_depth(handle_id(domain));
    return UNLIKELY(!depth) ? NVTX_NO_PUSH_POP_TRACKING : *depth > 0 ? --*depth : -1;
}

static int domain_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    return push(domain, or_empty(attributes));
}

static int domain_pop(nvtxDomainHandle_t domain)
{
    return pop(domain);
}

static int default_pop(void)
{
    return pop(NULL);
}

static void domain_mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    struct mark_record *record = BEGIN_EVENT(mark, domain, or_empty(attributes));
    if (record)
        record_commit(record);
}

static nvtxRangeId_t domain_start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    uint64_t id = new_id();
    struct range_start_record *record = BEGIN_EVENT(range_start, domain, or_empty(attributes));
    if (record) {
        record->id = id;
        record_commit(record);
    }
    return id;
}

/* The Ex, A and W forms of a call, in the default domain. */
#define DEFAULT_DOMAIN_FORMS(type, return_, name, call)            \
    static type name##_ex(const nvtxEventAttributes_t *attributes) \
    {                                                              \
        return_ call(NULL, or_empty(attributes));                  \
    }                                                              \
    static type name##_narrow(const char *message)                 \
    {                                                              \
        nvtxEventAttributes_t attributes = narrow(message);        \
        return_ call(NULL, &attributes);                           \
    }                                                              \
    static type name##_wide(const wchar_t *message)                \
    {                                                              \
        nvtxEventAttributes_t attributes = wide(message);          \
        return_ call(NULL, &attributes);                           \
    }

DEFAULT_DOMAIN_FORMS(int, return, push, push)
DEFAULT_DOMAIN_FORMS(nvtxRangeId_t, return, start, domain_start)
DEFAULT_DOMAIN_FORMS(void, , mark, domain_mark)

static void range_end(nvtxRangeId_t id)
{
    if (nvtx_recorded())
        RECORD(range_end, .id = id);
}

static void domain_range_end(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    (void)domain;
    range_end(id);
}

static nvtxResourceHandle_t resource_create(nvtxDomainHandle_t domain,
                                            const nvtxResourceAttributes_t *resource)
{
    if (!resource)
        return NULL;
    /* The resource's identifier travels as its payload. */
    const nvtxEventAttributes_t attributes = {.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
                                              .payload.ullValue = resource->identifier.ullValue,
                                              .messageType = resource->messageType,
                                              .message = resource->message};
    uint64_t id = new_id();
    struct resource_create_record *record = BEGIN_EVENT(resource_create, domain, &attributes);
    if (record) {
        record->id = id;
        record->identifier_type = resource->identifierType;
        record_commit(record);
    }
    return (nvtxResourceHandle_t)(uintptr_t)id;
}

static void resource_destroy(nvtxResourceHandle_t resource)
{
    if (nvtx_recorded())
        RECORD(resource_destroy, .id = (uintptr_t)resource);
}

const struct nvtx_slot nvtx_event_slots[] = {
    NVTX_SLOT(CORE, MarkEx, mark_ex),
    NVTX_SLOT(CORE, MarkA, mark_narrow),
    NVTX_SLOT(CORE, MarkW, mark_wide),
    NVTX_SLOT(CORE, RangeStartEx, start_ex),
    NVTX_SLOT(CORE, RangeStartA, start_narrow),
    NVTX_SLOT(CORE, RangeStartW, start_wide),
    NVTX_SLOT(CORE, RangeEnd, range_end),
    NVTX_SLOT(CORE, RangePushEx, push_ex),
    NVTX_SLOT(CORE, RangePushA, push_narrow),
    NVTX_SLOT(CORE, RangePushW, push_wide),
    NVTX_SLOT(CORE, RangePop, default_pop),
    NVTX_SLOT(CORE2, DomainMarkEx, domain_mark),
    NVTX_SLOT(CORE2, DomainRangeStartEx, domain_start),
    NVTX_SLOT(CORE2, DomainRangeEnd, domain_range_end),
    NVTX_SLOT(CORE2, DomainRangePushEx, domain_push),
    NVTX_SLOT(CORE2, DomainRangePop, domain_pop),
    NVTX_SLOT(CORE2, DomainResourceCreate, resource_create),
    NVTX_SLOT(CORE2, DomainResourceDestroy, resource_destroy),
    {0},
};
