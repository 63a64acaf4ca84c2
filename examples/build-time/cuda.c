// Launches a kernel from a generated header with the CUDA driver and NVRTC, and nothing of mslgen.
#include "blend_cuda.h"
#include "problem.h"

#include <stdlib.h>

// What this uses of cuda.h and nvrtc.h, so that it builds with the libraries alone.
typedef void *Handle;
int cuInit(unsigned flags);
int cuDeviceGet(int *device, int number);
int cuDeviceGetAttribute(int *value, int attribute, int device);
int cuDevicePrimaryCtxRetain(Handle *context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuCtxSetCurrent(Handle context);
int cuMemAlloc_v2(void **memory, size_t size);
int cuMemFree_v2(void *memory);
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, Handle stream);
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size, Handle stream);
int cuStreamSynchronize(Handle stream);
int cuModuleLoadData(Handle *module, const void *image);
int cuModuleGetFunction(Handle *function, Handle module, const char *name);
int cuModuleUnload(Handle module);
int cuLaunchKernel(Handle function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                   unsigned threads_x, unsigned threads_y, unsigned threads_z,
                   unsigned shared_bytes, Handle stream, void **arguments, void **extra);
int nvrtcCreateProgram(Handle *program, const char *text, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names);
int nvrtcCompileProgram(Handle program, int option_count, const char *const *options);
int nvrtcGetCUBINSize(Handle program, size_t *size);
int nvrtcGetCUBIN(Handle program, char *image);
int nvrtcDestroyProgram(Handle *program);
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

#define CHECK(call) check(call, #call)
static void check(int result, const char *call) {
    if (result) {
        fprintf(stderr, "%s gave %d\n", call, result);
        exit(1);
    }
}

static Handle compile(int device, const char *source) {
    int major, minor;
    CHECK(cuDeviceGetAttribute(&major, CAPABILITY_MAJOR, device));
    CHECK(cuDeviceGetAttribute(&minor, CAPABILITY_MINOR, device));
    char architecture[64];
    snprintf(architecture, sizeof architecture, "-arch=sm_%d%d", major, minor);

    Handle program, module;
    size_t size;
    CHECK(nvrtcCreateProgram(&program, source, "blend.cu", 0, NULL, NULL));
    CHECK(nvrtcCompileProgram(program, 1, (const char *[]){architecture}));
    CHECK(nvrtcGetCUBINSize(program, &size));
    char *image = malloc(size);
    CHECK(image == NULL);
    CHECK(nvrtcGetCUBIN(program, image));
    CHECK(cuModuleLoadData(&module, image));
    free(image);
    CHECK(nvrtcDestroyProgram(&program));
    return module;
}

// This serves any kernel. `scratch` has at least dispatch->scratch_size bytes.
static void launch(Handle module, mslgen_dispatch *dispatch, void *scratch) {
    void *arguments[sizeof dispatch->buffers / sizeof(void *) + 2];
    size_t count = 0;
    for (; count < dispatch->tensor_count; count++)
        arguments[count] = &dispatch->buffers[count];
    arguments[count++] = dispatch->block;
    arguments[count] = &scratch;
    Handle function;
    CHECK(cuModuleGetFunction(&function, module, dispatch->entry_name));
    CHECK(cuLaunchKernel(function, dispatch->groups[0], dispatch->groups[1], dispatch->groups[2],
                         dispatch->threads, 1, 1, 0, NULL, arguments, NULL));
}

int main(void) {
    static float data[FLOATS];
    int device, wrong = 0;
    Handle context;
    void *memory;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuMemAlloc_v2(&memory, sizeof data));
    Handle module = compile(device, blend_cuda_source);

    for (int i = 0; i < 2; i++) {
        fill(data);
        CHECK(cuMemcpyHtoDAsync_v2(memory, data, sizeof data, NULL));
        mslgen_view a = {memory, 2, shape, NULL, A, sizeof data};
        mslgen_view b = {memory, 2, shape, layouts[i], B, sizeof data};
        mslgen_view y = {memory, 2, shape, NULL, Y, sizeof data};
        mslgen_dispatch dispatch = {0};
        while (blend_plan(&dispatch, a, b, weight, y))
            launch(module, &dispatch, NULL);
        if (dispatch.error) {
            fprintf(stderr, "%s\n", dispatch.error);
            return 1;
        }
        CHECK(cuMemcpyDtoHAsync_v2(data, memory, sizeof data, NULL));
        CHECK(cuStreamSynchronize(NULL));
        wrong += count_wrong(data, layouts[i], dispatch.entry_name);
    }

    CHECK(cuModuleUnload(module));
    CHECK(cuMemFree_v2(memory));
    CHECK(cuDevicePrimaryCtxRelease_v2(device));
    return wrong != 0;
}
