/* nvtx_core SCENARIO: the parts of NVTX that nvtx_script has no words for. */
#include <math.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EVENT(...) \
    (&(nvtxEventAttributes_t){.version = NVTX_VERSION, .size = sizeof(nvtxEventAttributes_t), __VA_ARGS__})
#define NAMED(text) .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = text
#define REGISTERED(handle) .messageType = NVTX_MESSAGE_TYPE_REGISTERED, .message.registered = handle
#define PAYLOAD(type, member, value) .payloadType = NVTX_PAYLOAD_TYPE_##type, .payload.member = value

static void in_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, argument) == 0)
        pthread_join(thread, NULL);
}

static void *push_and_print(void *unused)
{
    printf("%d ", nvtxRangePushA("other thread"));
    printf("%d ", nvtxRangePop());
    return unused;
}

static void depths(void)
{
    nvtxDomainHandle_t domain = NULL;
    /* Enough domains to leave the few whose depths are kept inline. */
    for (char name[] = "a"; *name <= 'z'; ++*name)
        domain = nvtxDomainCreateA(name);
    printf("%d ", nvtxRangePushA("a"));
    printf("%d ", nvtxRangePushW(L"b"));
    printf("%d ", nvtxDomainRangePushEx(domain, EVENT(NAMED("c"))));
    in_thread(push_and_print, NULL);
    printf("%d ", nvtxRangePop());
    printf("%d ", nvtxDomainRangePop(domain));
    printf("%d ", nvtxDomainRangePop(domain));
    printf("%d ", nvtxRangePop());
    printf("%d", nvtxRangePop());
}

static void payloads(void)
{
    nvtxMarkEx(EVENT(NAMED("u64"), PAYLOAD(UNSIGNED_INT64, ullValue, UINT64_MAX)));
    nvtxMarkEx(EVENT(NAMED("i64"), PAYLOAD(INT64, llValue, INT64_MIN)));
    nvtxMarkEx(EVENT(NAMED("double"), PAYLOAD(DOUBLE, dValue, 0.1)));
    nvtxMarkEx(EVENT(NAMED("u32"), PAYLOAD(UNSIGNED_INT32, uiValue, UINT32_MAX)));
    nvtxMarkEx(EVENT(NAMED("i32"), PAYLOAD(INT32, iValue, -5)));
    nvtxMarkEx(EVENT(NAMED("float"), PAYLOAD(FLOAT, fValue, 0.1f)));
    nvtxMarkEx(EVENT(NAMED("zero"), PAYLOAD(INT32, iValue, 0), .colorType = NVTX_COLOR_ARGB, .color = 0));
    nvtxMarkEx(
        EVENT(NAMED("nan"), PAYLOAD(DOUBLE, dValue, NAN), .colorType = NVTX_COLOR_ARGB, .color = 0xff00ff00));
    nvtxMarkEx(EVENT(NAMED("none"), .payload.ullValue = 9, .color = 9));
}

static void wide(void)
{
    nvtxNameOsThreadW(syscall(SYS_gettid), L"f\u00e4den");
    nvtxDomainHandle_t domain = nvtxDomainCreateW(L"\u9818\u57df");
    nvtxDomainNameCategoryW(domain, 1, L"\u03b1");
    nvtxNameCategoryW(1, L"\u03b2");
    nvtxDomainMarkEx(domain,
                     EVENT(REGISTERED(nvtxDomainRegisterStringW(domain, L"\U0001f680")), .category = 1));
    nvtxMarkEx(
        EVENT(.messageType = NVTX_MESSAGE_TYPE_UNICODE, .message.unicode = L"caf\u00e9", .category = 1));
    nvtxMarkW((const wchar_t[]){'a', 0xd800, 0});
    nvtxRangeEnd(nvtxRangeStartW(L"\u20ac"));
    nvtxRangePushW(L"wide push");
    nvtxRangePop();
}

static void *end_elsewhere(void *id)
{
    nvtxRangePop();
    nvtxDomainRangeEnd(nvtxDomainCreateA("another"), *(nvtxRangeId_t *)id);
    return NULL;
}

static void threads(void)
{
    nvtxRangePushA("main");
    nvtxRangeId_t id = nvtxRangeStartA("handed over");
    in_thread(end_elsewhere, &id);
    nvtxRangeEnd(id);
    nvtxRangePop();
}

static void resources(void)
{
    nvtxResourceAttributes_t resource = {.version = NVTX_VERSION,
                                         .size = sizeof resource,
                                         .identifierType = NVTX_RESOURCE_TYPE_GENERIC_HANDLE,
                                         .identifier.ullValue = 42,
                                         NAMED("mutex")};
    nvtxResourceHandle_t handle = nvtxDomainResourceCreate(nvtxDomainCreateA("locks"), &resource);
    resource.message.ascii = "leaked";
    nvtxDomainResourceCreate(NULL, &resource);
    nvtxDomainResourceDestroy(handle);
    nvtxDomainResourceDestroy(handle);
}

static void names(void)
{
    nvtxDomainHandle_t first = nvtxDomainCreateA("first"), second = nvtxDomainCreateA("second");
    nvtxStringHandle_t string = nvtxDomainRegisterStringA(first, "registered");
    printf("%d %d", first == nvtxDomainCreateA("first"),
           string == nvtxDomainRegisterStringA(first, "registered"));
    nvtxDomainMarkEx(first, EVENT(REGISTERED(string), .category = 3));
    nvtxDomainMarkEx(second, EVENT(REGISTERED(string), .category = 3));
    nvtxDomainMarkEx((nvtxDomainHandle_t)0x999, EVENT(NAMED("bad handle")));
    nvtxDomainNameCategoryA(first, 3, "named late");
    nvtxNameOsThreadA(syscall(SYS_gettid), "also late");
    nvtxDomainDestroy(first);

    char buffer[16] = "before";
    nvtxMarkA(buffer);
    strcpy(buffer, "after");
    nvtxMarkA(NULL);
    nvtxMarkEx(NULL);
}

static void objects(void)
{
    nvtxMarkA("first event");
    nvtxNameCuDeviceA(0, "device a");
    nvtxNameCudaDeviceW(1, L"device w");
    nvtxNameCuContextA((CUcontext)0x10, "context");
    nvtxNameCuStreamW((CUstream)0x20, L"stream w");
    nvtxNameCudaStreamA((cudaStream_t)0x30, "stream a");
    nvtxNameCuEventA((CUevent)0x40, "event a");
    nvtxNameCudaEventW((cudaEvent_t)0x50, L"event w");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"depths", depths},   {"payloads", payloads},   {"wide", wide},
                     {"threads", threads}, {"resources", resources}, {"names", names},
                     {"objects", objects}};
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
