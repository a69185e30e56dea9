/* A tiny CUPTI client, which the self-test uses rightly and wrongly. */
#ifndef SELFTEST_CLIENT_H
#define SELFTEST_CLIENT_H

#include <cupti.h>
#include <cupti_pcsampling.h>
#include <stdbool.h>

#define SERIALIZED CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED
#define CONTINUOUS CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS

#define EXPECT(actual, expected) \
    expect((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define OK(call) EXPECT(call, 0)

/* What the client has read from its sampling buffers. */
struct tally {
    uint64_t records, samples, not_issued, long_scoreboard, total, dropped, non_user;
    uint64_t launches; /* Runs of records with one correlation id. */
    uint32_t correlation;
};

extern CUpti_SubscriberHandle subscriber;
extern CUpti_PCSamplingData first_buffer, second_buffer;
extern struct tally tally;
extern size_t activity_buffer_bytes;

/* Hooks, each null unless a test sets it. */
extern void (*on_callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
extern void (*on_record)(const CUpti_Activity *record);
extern void (*on_sample)(const CUpti_PCSamplingPCData *record, const char *stall, uint32_t samples);

void expect(long long actual, long long expected, const char *text, const char *file, int line);

CUptiResult subscribe(void);
/* Subscribes to everything, and enables kernels, copies and memsets. */
void trace(void);

CUptiResult sampling_enable(CUcontext context);
/* Enables and configures. The first buffer holds `capacity` records and the second 16. */
void sampling_set_up(CUcontext context, CUpti_PCSamplingCollectionMode mode, bool start_stop,
                     size_t capacity);
CUptiResult sampling_start(CUcontext context);
CUptiResult sampling_stop(CUcontext context);
CUptiResult sampling_disable(CUcontext context);
CUptiResult sampling_get(CUcontext context, CUpti_PCSamplingData *buffer);
void sampling_read(const CUpti_PCSamplingData *buffer);
void sampling_drain(CUcontext context);

#endif
