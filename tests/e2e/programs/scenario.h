/* What the programs that act out named scenarios share. */
#pragma once

#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))

struct scenario {
    const char *name;
    void (*act)(void);
};

static inline _Noreturn void give_up(const char *condition, int line)
{
    fprintf(stderr, "%s, line %d: not so that %s\n", program_invocation_short_name, line, condition);
    _exit(99);
}

static inline void ranges(const char *name, int count)
{
    for (int i = 0; i < count; i++) {
        nvtxRangePushA(name);
        nvtxRangePop();
    }
}

static inline void push_numbered(const char *name, uint64_t number, uint32_t color)
{
    nvtxRangePushEx(&(nvtxEventAttributes_t){.version = NVTX_VERSION,
                                             .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                             .colorType = color ? NVTX_COLOR_ARGB : NVTX_COLOR_UNKNOWN,
                                             .color = color,
                                             .payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
                                             .payload.ullValue = number,
                                             .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                             .message.ascii = name});
}

/* Before threads that record: NVTX's own attaching is racy by design. It does not start the recording. */
static inline void attach_nvtx(void)
{
    nvtxInitialize(NULL);
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

static inline void await_success(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* The table ends with a null name. */
static inline int act_out(const struct scenario *scenario, const char *name)
{
    while (scenario->name && name && strcmp(scenario->name, name) != 0)
        scenario++;
    REQUIRE(name && scenario->name);
    scenario->act();
    return 0;
}
