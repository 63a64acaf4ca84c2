// Launches a kernel from a generated header with Metal, and nothing of mslgen. It is plain C: each
// SEND is the Objective-C message of that name.
#include "blend_metal_mac2.h"
#include "problem.h"

#include <stdlib.h>

typedef void *Id;
typedef struct Size {
    uint64_t width, height, depth;
} Size;
void objc_msgSend(void);
Id objc_getClass(const char *name);
void *sel_registerName(const char *name);
void *objc_autoreleasePoolPush(void);
void objc_autoreleasePoolPop(void *pool);
Id MTLCreateSystemDefaultDevice(void);

// objc_msgSend must be called with the method's own prototype. The pointer hides the cast from the
// compiler. `types` is a list in parentheses.
static void (*volatile send)(void) = objc_msgSend;
#define LIST(...) __VA_ARGS__
#define SEND(Result, types, object, name, ...)                                                     \
    ((Result(*)(Id, void *, LIST types))send)(object, sel_registerName(name), __VA_ARGS__)
#define ASK(Result, object, name) ((Result(*)(Id, void *))send)(object, sel_registerName(name))

enum { MSL_3_0 = 3 << 16, STORAGE_SHARED = 0 };

static Id string(const char *text) {
    return SEND(Id, (const char *), objc_getClass("NSString"), "stringWithUTF8String:", text);
}

static Id require(Id object, const char *what, Id const *error) {
    if (object)
        return object;
    Id reason = error ? ASK(Id, *error, "localizedDescription") : NULL;
    fprintf(stderr, "no %s\n%s", what, reason ? ASK(const char *, reason, "UTF8String") : "");
    exit(1);
}

// The options are the manifest's compiler flags: -std=metal3.0 and -fno-fast-math.
static Id compile(Id device, const char *source) {
    Id options = ASK(Id, objc_getClass("MTLCompileOptions"), "new"), error = NULL;
    SEND(void, (uint64_t), options, "setLanguageVersion:", MSL_3_0);
    SEND(void, (signed char), options, "setFastMathEnabled:", 0);
    Id library = SEND(Id, (Id, Id, Id *), device,
                      "newLibraryWithSource:options:error:", string(source), options, &error);
    ASK(void, options, "release");
    return require(library, "library", &error);
}

static Id new_pipeline(Id device, Id library, const char *name) {
    Id function = SEND(Id, (Id), library, "newFunctionWithName:", string(name)), error = NULL;
    Id pipeline =
        SEND(Id, (Id, Id *), device,
             "newComputePipelineStateWithFunction:error:", require(function, name, NULL), &error);
    ASK(void, function, "release");
    return require(pipeline, "pipeline", &error);
}

// This serves any kernel. `scratch` has at least dispatch->scratch_size bytes.
static void encode(Id encoder, Id pipeline, const mslgen_dispatch *dispatch, Id scratch) {
    SEND(void, (Id), encoder, "setComputePipelineState:", pipeline);
    uint64_t index = 0;
    for (; index < dispatch->tensor_count; index++)
        SEND(void, (Id, uint64_t, uint64_t), encoder,
             "setBuffer:offset:atIndex:", dispatch->buffers[index], dispatch->offsets[index],
             index);
    SEND(void, (const void *, uint64_t, uint64_t), encoder,
         "setBytes:length:atIndex:", dispatch->block, dispatch->block_size, index);
    if (dispatch->scratch_size)
        SEND(void, (Id, uint64_t, uint64_t), encoder, "setBuffer:offset:atIndex:", scratch, 0,
             index + 1);
    Size groups = {dispatch->groups[0], dispatch->groups[1], dispatch->groups[2]};
    Size threads = {dispatch->threads, 1, 1};
    SEND(void, (Size, Size), encoder, "dispatchThreadgroups:threadsPerThreadgroup:", groups,
         threads);
}

int main(void) {
    void *pool = objc_autoreleasePoolPush();
    const size_t size = sizeof(float[FLOATS]);
    Id device = require(MTLCreateSystemDefaultDevice(), "GPU", NULL);
    Id queue = require(ASK(Id, device, "newCommandQueue"), "queue", NULL);
    Id buffer = SEND(Id, (uint64_t, uint64_t), device, "newBufferWithLength:options:", size,
                     STORAGE_SHARED);
    float *data = ASK(float *, require(buffer, "buffer", NULL), "contents");
    Id library = compile(device, blend_metal_mac2_source);
    Id pipelines[blend_entry_count] = {0};

    int wrong = 0;
    for (int i = 0; i < 2; i++) {
        fill(data);
        Id commands = ASK(Id, queue, "commandBuffer");
        Id encoder = ASK(Id, commands, "computeCommandEncoder");
        mslgen_view a = {buffer, 2, shape, NULL, A, size};
        mslgen_view b = {buffer, 2, shape, layouts[i], B, size};
        mslgen_view y = {buffer, 2, shape, NULL, Y, size};
        mslgen_dispatch dispatch = {0};
        while (blend_plan(&dispatch, a, b, weight, y)) {
            if (!pipelines[dispatch.entry])
                pipelines[dispatch.entry] = new_pipeline(device, library, dispatch.entry_name);
            encode(encoder, pipelines[dispatch.entry], &dispatch, NULL);
        }
        ASK(void, encoder, "endEncoding");
        if (dispatch.error) {
            fprintf(stderr, "%s\n", dispatch.error);
            return 1;
        }
        ASK(void, commands, "commit");
        ASK(void, commands, "waitUntilCompleted");
        wrong += count_wrong(data, layouts[i], dispatch.entry_name);
    }

    objc_autoreleasePoolPop(pool);
    for (int i = 0; i < blend_entry_count; i++)
        ASK(void, pipelines[i], "release");
    ASK(void, library, "release");
    ASK(void, buffer, "release");
    ASK(void, queue, "release");
    ASK(void, device, "release");
    return wrong != 0;
}
