/* A program whose arguments are its NVTX calls, such as `push:a mark:b pop`, so that tests read as what they
 * do. */
#pragma once

#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static nvtxDomainHandle_t domain;
static uint32_t category;
static nvtxRangeId_t last_started;

static nvtxEventAttributes_t attributes(const char *name, bool registered)
{
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = sizeof event, .category = category};
    event.messageType = registered ? NVTX_MESSAGE_TYPE_REGISTERED : NVTX_MESSAGE_TYPE_ASCII;
    if (registered)
        event.message.registered = nvtxDomainRegisterStringA(domain, name);
    else
        event.message.ascii = name;
    return event;
}

static void mark_long_name(size_t length)
{
    char *name = calloc(length + 1, 1);
    memset(name, 'x', length);
    nvtxMarkA(name);
    free(name);
}

static bool run_event(const char *verb, const char *text)
{
    nvtxEventAttributes_t event = attributes(text, strcmp(verb, "push-registered") == 0);
    if (strcmp(verb, "push") == 0 || strcmp(verb, "push-registered") == 0)
        nvtxDomainRangePushEx(domain, &event);
    else if (strcmp(verb, "pop") == 0)
        nvtxDomainRangePop(domain);
    else if (strcmp(verb, "mark") == 0)
        nvtxDomainMarkEx(domain, &event);
    else if (strcmp(verb, "start") == 0)
        last_started = nvtxDomainRangeStartEx(domain, &event);
    else if (strcmp(verb, "end") == 0)
        nvtxDomainRangeEnd(domain, last_started);
    else
        return false;
    return true;
}

/* Changes `step`. Returns false, with `text` set, for a verb that it does not know. */
static bool run_step(char *step, char **text)
{
    *text = step + strcspn(step, ":");
    if (**text)
        *(*text)++ = '\0';
    long number = strtol(*text, NULL, 10);
    if (strcmp(step, "domain") == 0) {
        domain = **text ? nvtxDomainCreateA(*text) : NULL;
    } else if (strcmp(step, "category") == 0) {
        category = **text ? 7 : 0;
        if (category)
            nvtxDomainNameCategoryA(domain, category, *text);
    } else if (strcmp(step, "long-mark") == 0) {
        mark_long_name(number);
    } else if (strcmp(step, "sleep") == 0) {
        usleep(1000 * number);
    } else if (strcmp(step, "wait") == 0) {
        puts("waiting");
        fflush(stdout);
        getchar();
    } else if (strcmp(step, "raise") == 0) {
        raise((int)number);
    } else if (strcmp(step, "exit") == 0) {
        exit((int)number);
    } else {
        return run_event(step, *text);
    }
    return true;
}
