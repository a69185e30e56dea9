/*
 * modules file CUBIN KERNEL
 * modules jit SOURCE KERNEL [OPTION]...
 *
 * Loads a cubin, from a file or from NVRTC, launches KERNEL(float *zeros, int count) 3 times with a thread
 * for each element, synchronizes, and unloads it at once. For a real GPU and for the stand-in alike.
 * TEST_NVRTC names NVRTC's library. Exit 77: no GPU, none that runs the cubin, or no NVRTC. Exit 2: a wrong
 * call.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USAGE "usage: modules file CUBIN KERNEL\n       modules jit SOURCE KERNEL [OPTION]...\n"

#define STRING(name) #name
/* Expands `name` first, which is how cuda.h chooses a function's version. */
#define DRIVER(name) ((__typeof__(name) *)look_up(driver, STRING(name)))
#define NVRTC(name) ((__typeof__(name) *)look_up(nvrtc, #name))
#define CHECK(call) check((int)(call), #call)

enum {
    EXIT_USAGE = 2,
    EXIT_SKIP = 77,
    LAUNCHES = 3,
    ELEMENTS = 1 << 20,
    BLOCK = 256,
};

/* Declared here, so that building needs no NVRTC. */
int nvrtcCreateProgram(void **program, const char *source, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names);
int nvrtcCompileProgram(void *program, int option_count, const char *const *options);
int nvrtcGetProgramLogSize(void *program, size_t *size);
int nvrtcGetProgramLog(void *program, char *log);
int nvrtcGetCUBINSize(void *program, size_t *size);
int nvrtcGetCUBIN(void *program, char *cubin);
int nvrtcDestroyProgram(void **program);

static void *driver, *nvrtc;

/* GCC 12's leak checker can misread the thread-local storage of a library that dlopen loaded, and crash. */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "intercept_tls_get_addr=0";
}

__attribute__((format(printf, 2, 3))) static _Noreturn void quit(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("modules: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(status);
}

static void check(int result, const char *call)
{
    if (result)
        quit(EXIT_FAILURE, "%s: error %d", call, result);
}

static void *look_up(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        quit(EXIT_FAILURE, "%s", dlerror());
    return function;
}

static void *allocate(size_t size)
{
    void *memory = calloc(size + 1, 1);
    if (!memory)
        quit(EXIT_FAILURE, "out of memory");
    return memory;
}

/* A zero byte follows the contents. */
static char *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    long end = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (end < 0 || fseek(file, 0, SEEK_SET) != 0)
        quit(EXIT_FAILURE, "cannot open %s", path);
    *size = (size_t)end;
    char *contents = allocate(*size);
    if (fread(contents, 1, *size, file) != *size)
        quit(EXIT_FAILURE, "cannot read %s", path);
    fclose(file);
    return contents;
}

static CUdevice start_cuda(void)
{
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || DRIVER(cuInit)(0) != CUDA_SUCCESS)
        quit(EXIT_SKIP, "there is no GPU");
    CUdevice device;
    CUcontext context;
    CHECK(DRIVER(cuDeviceGet)(&device, 0));
    CHECK(DRIVER(cuDevicePrimaryCtxRetain)(&context, device));
    CHECK(DRIVER(cuCtxSetCurrent)(context));
    return device;
}

static void load_nvrtc(void)
{
    const char *chosen = getenv("TEST_NVRTC");
    if (chosen && *chosen)
        nvrtc = dlopen(chosen, RTLD_NOW);
    else if (!(nvrtc = dlopen("libnvrtc.so.13", RTLD_NOW)))
        nvrtc = dlopen("libnvrtc.so.12", RTLD_NOW);
    if (!nvrtc)
        quit(EXIT_SKIP, "there is no NVRTC: %s", dlerror());
}

static void print_log(void *program)
{
    size_t size;
    CHECK(NVRTC(nvrtcGetProgramLogSize)(program, &size));
    char *log = allocate(size);
    CHECK(NVRTC(nvrtcGetProgramLog)(program, log));
    fputs(log, stderr);
    free(log);
}

static char *compile(CUdevice device, const char *path, int option_count, char **chosen_options, size_t *size)
{
    load_nvrtc();
    int major, minor;
    CHECK(DRIVER(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    CHECK(DRIVER(cuDeviceGetAttribute)(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    char architecture[48];
    snprintf(architecture, sizeof(architecture), "-arch=sm_%d%d", major, minor);

    void *program;
    char *source = read_file(path, size);
    CHECK(NVRTC(nvrtcCreateProgram)(&program, source, path, 0, NULL, NULL));
    free(source);
    const char **options = allocate((size_t)(option_count + 1) * sizeof(*options));
    options[0] = architecture;
    memcpy(options + 1, chosen_options, (size_t)option_count * sizeof(*options));
    int result = NVRTC(nvrtcCompileProgram)(program, option_count + 1, options);
    free(options);
    if (result) {
        print_log(program);
        CHECK(NVRTC(nvrtcDestroyProgram)(&program));
        quit(EXIT_FAILURE, "cannot compile %s", path);
    }
    CHECK(NVRTC(nvrtcGetCUBINSize)(program, size));
    char *cubin = allocate(*size);
    CHECK(NVRTC(nvrtcGetCUBIN)(program, cubin));
    CHECK(NVRTC(nvrtcDestroyProgram)(&program));
    return cubin;
}

/* Wipes and frees the cubin, so that a profiler cannot rely on the program's copy. */
static CUmodule load(char *cubin, size_t size)
{
    CUmodule module;
    CUresult result = DRIVER(cuModuleLoadData)(&module, cubin);
    explicit_bzero(cubin, size);
    free(cubin);
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU)
        quit(EXIT_SKIP, "the cubin is for another GPU");
    check((int)result, "cuModuleLoadData");
    return module;
}

static void run_and_unload(CUmodule module, const char *name)
{
    CUfunction kernel;
    CUdeviceptr data;
    int count = ELEMENTS;
    CHECK(DRIVER(cuModuleGetFunction)(&kernel, module, name));
    CHECK(DRIVER(cuMemAlloc)(&data, ELEMENTS * sizeof(float)));
    CHECK(DRIVER(cuMemsetD8)(data, 0, ELEMENTS * sizeof(float)));
    void *arguments[] = {&data, &count};
    for (int i = 0; i < LAUNCHES; i++)
        CHECK(DRIVER(cuLaunchKernel)(kernel, ELEMENTS / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL));
    CHECK(DRIVER(cuCtxSynchronize)());
    CHECK(DRIVER(cuModuleUnload)(module));
    CHECK(DRIVER(cuMemFree)(data));
}

int main(int argc, char **argv)
{
    int is_jit = argc >= 4 && strcmp(argv[1], "jit") == 0;
    if (!is_jit && (argc != 4 || strcmp(argv[1], "file") != 0)) {
        fputs(USAGE, stderr);
        return EXIT_USAGE;
    }
    CUdevice device = start_cuda();
    size_t size;
    char *cubin = is_jit ? compile(device, argv[2], argc - 4, argv + 4, &size) : read_file(argv[2], &size);
    run_and_unload(load(cubin, size), argv[3]);
    return EXIT_SUCCESS;
}
