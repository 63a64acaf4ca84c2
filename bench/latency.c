// The figures that Python would blur: compile and launch times, and how emitting scales. Prints a
// "name value" line for each, in seconds or bytes, for latency.py. One that this machine cannot
// measure is left out, with the reason on standard error.
//
// Usage: bench-latency DEVICE swiglu.kern EMPTY_FOLDER
#include "mslgen.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ELEMENTS = 4096, SAMPLES = 7, EMITS = 101, LAUNCH_BATCHES = 201, LAUNCHES = 200 };

static const mslgen_binding as_bf16 = {.type = MSLGEN_BF16}, as_f32 = {.type = MSLGEN_F32};

static void insist(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "bench-latency: %s\n", what);
        exit(1);
    }
}

static void require(const mslgen_error *error) { insist(!error, mslgen_error_message(error)); }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int by_value(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static void print_median(const char *name, double *samples, size_t count) {
    qsort(samples, count, sizeof *samples, by_value);
    printf("%s %g\n", name, samples[count / 2]);
    fflush(stdout);
}

static mslgen_source *emit(const char *text, const char *target, const mslgen_binding *binding) {
    mslgen_error *error = NULL;
    mslgen_module *module = mslgen_parse(text, NULL, &error);
    mslgen_emit_options options = {target, .kernel = {.bindings = binding, .binding_count = 1}};
    mslgen_source *source = mslgen_emit(module, &options, &error);
    mslgen_module_free(module);
    require(error);
    return source;
}

// ---- Ten times the ops --------------------------------------------------------------------------

static double peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
    return (double)usage.ru_maxrss;
#else
    return (double)usage.ru_maxrss * 1024;
#endif
}

// Gives the seconds and the growth in peak memory.
static void emit_chain(int ops, double figures[2]) {
    char *text = malloc((size_t)ops * 32 + 128), *end = text;
    insist(text, "out of memory");
    mslgen_source_free(emit("kernel k<T: f32>(x: T) -> (y: T) { y = x }", "cuda", &as_f32));
    end += sprintf(end, "kernel chain<T: f32>(v0: T, x: T) -> (y: T) {\n");
    for (int i = 0; i < ops / 2; i++)
        end += sprintf(end, "let v%d = v%d * x + v0\n", i + 1, i);
    sprintf(end, "y = v%d\n}\n", ops / 2);
    double before = peak_bytes(), start = now();
    mslgen_source_free(emit(text, "cuda", &as_f32));
    figures[0] = now() - start;
    figures[1] = peak_bytes() - before;
    free(text);
}

// Each sample has a process of its own, so that none finds memory that another has touched.
static void measure_chain(int ops, const char *seconds_name, const char *bytes_name) {
    double seconds[SAMPLES], bytes[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        int ends[2];
        double figures[2];
        insist(pipe(ends) == 0, "cannot make a pipe");
        if (fork() == 0) {
            emit_chain(ops, figures);
            _exit(write(ends[1], figures, sizeof figures) < 0);
        }
        close(ends[1]);
        insist(read(ends[0], figures, sizeof figures) == sizeof figures, "a chain failed");
        close(ends[0]);
        wait(NULL);
        seconds[i] = figures[0];
        bytes[i] = figures[1];
    }
    print_median(seconds_name, seconds, SAMPLES);
    print_median(bytes_name, bytes, SAMPLES);
}

// ---- Emitting against NVRTC ---------------------------------------------------------------------

// The functions of NVRTC and of the driver all return 0 for success.
typedef void (*Function)(void);
#define CALL(library, name, types, ...)                                                            \
    insist(((int(*) types)find(library, #name))(__VA_ARGS__) == 0, #name " failed")

static Function find(void *library, const char *name) {
    void *address = dlsym(library, name);
    insist(address, name);
    Function function;
    memcpy(&function, &address, sizeof function);
    return function;
}

static void *open_nvrtc(void) {
    const char *files[] = {getenv("MSLGEN_NVRTC"), "libnvrtc.so.13", "libnvrtc.so.12",
                           "/usr/local/cuda/lib64/libnvrtc.so"};
    void *library = NULL;
    for (size_t i = 0; i < sizeof files / sizeof *files && !library; i++)
        library = files[i] ? dlopen(files[i], RTLD_NOW) : NULL;
    return library;
}

// With the options that the cuda device gives it.
static char *compile_cubin(void *nvrtc, const mslgen_source_info *source) {
    char arch[48];
    snprintf(arch, sizeof arch, "-arch=%s", strchr(source->target, ':') + 1);
    const char *options[] = {arch, "-minimal", "--no-cache"};
    int major = 0, minor = 0;
    void *program = NULL;
    size_t size = 0;
    CALL(nvrtc, nvrtcVersion, (int *, int *), &major, &minor);
    CALL(nvrtc, nvrtcCreateProgram, (void **, const char *, const char *, int, void *, void *),
         &program, source->text, "kernel", 0, NULL, NULL);
    CALL(nvrtc, nvrtcCompileProgram, (void *, int, const char **), program,
         1 + (major * 100 + minor >= 1204) + (major >= 13), options);
    CALL(nvrtc, nvrtcGetCUBINSize, (void *, size_t *), program, &size);
    char *cubin = malloc(size + 1);
    insist(cubin, "out of memory");
    CALL(nvrtc, nvrtcGetCUBIN, (void *, char *), program, cubin);
    CALL(nvrtc, nvrtcDestroyProgram, (void **), &program);
    return cubin;
}

static void measure_emit(const char *text, const char *target, void *nvrtc) {
    double seconds[EMITS];
    for (int i = 0; i < EMITS; i++) {
        double start = now();
        mslgen_source_free(emit(text, target, &as_bf16));
        seconds[i] = now() - start;
    }
    print_median("emit", seconds, EMITS);
    if (!nvrtc) {
        fputs("bench-latency: NVRTC is missing\n", stderr);
        return;
    }
    mslgen_source *source = emit(text, target, &as_bf16);
    for (int i = 0; i < 3; i++) {
        double start = now();
        free(compile_cubin(nvrtc, mslgen_describe_source(source)));
        seconds[i] = now() - start;
    }
    print_median("nvrtc", seconds, 3);
    mslgen_source_free(source);
}

// ---- On a device --------------------------------------------------------------------------------

// A device, with two inputs of zeros and an output.
typedef struct Bench {
    mslgen_device *device;
    mslgen_arg args[3];
} Bench;

static Bench open_bench(const char *name, mslgen_device_options options, mslgen_type type) {
    static const int64_t shape[] = {ELEMENTS};
    static const float zeros[ELEMENTS];
    mslgen_error *error = NULL;
    Bench bench = {mslgen_device_open(name, &options, &error)};
    for (int i = 0; i < 3; i++)
        bench.args[i] = (mslgen_arg){
            type, mslgen_buffer_new(bench.device, sizeof zeros, zeros, &error), 1, shape};
    require(error);
    return bench;
}

static void close_bench(const Bench *bench) {
    for (int i = 0; i < 3; i++)
        mslgen_buffer_free(bench->args[i].buffer);
    mslgen_device_close(bench->device);
}

static mslgen_program *compile(const Bench *bench, const char *text, mslgen_error **error) {
    mslgen_binding binding = {.type = bench->args[0].type};
    mslgen_compile_options options = {{.bindings = &binding, .binding_count = 1}};
    mslgen_module *module = mslgen_parse(text, NULL, error);
    mslgen_program *program = mslgen_compile(bench->device, module, &options, error);
    mslgen_module_free(module);
    return program;
}

static double first_result(const Bench *bench, long constant) {
    char text[128];
    snprintf(text, sizeof text,
             "kernel fresh<T: f32>(x: T, up: T) -> (y: T) { y = x / (1 + exp(-x)) * up + %ld.5 }",
             constant);
    mslgen_error *error = NULL;
    float results[ELEMENTS] = {0};
    double start = now();
    mslgen_program *program = compile(bench, text, &error);
    mslgen_launch(program, bench->args, 3, NULL, &error);
    mslgen_buffer_read(bench->args[2].buffer, 0, results, sizeof results, &error);
    double seconds = now() - start;
    require(error);
    insist(results[ELEMENTS - 1] == (float)constant + 0.5f, "a first result is wrong");
    mslgen_program_free(program);
    return seconds;
}

// Two devices share a disk cache and nothing else, so the second finds there what the first built.
static void measure_first_results(const char *name, const char *folder) {
    mslgen_device_options options = {.cache_dir = folder};
    Bench first = open_bench(name, options, MSLGEN_F32);
    Bench second = open_bench(name, options, MSLGEN_F32);
    long constant = (long)(now() * 1e6) % 8000000;
    first_result(&first, constant);
    first_result(&second, constant);
    double cold[SAMPLES], cached[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        cold[i] = first_result(&first, ++constant);
        cached[i] = first_result(&second, constant);
    }
    print_median("first_cold", cold, SAMPLES);
    print_median("first_cached", cached, SAMPLES);
    close_bench(&first);
    close_bench(&second);
}

typedef int LaunchKernel(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                         unsigned shared, void *stream, void **arguments, void **extra);

// The host's time for a launch. Batches are short enough never to fill the driver's queue.
static void measure_launch(const char *name, const char *text, const char *target, void *nvrtc) {
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context, *stream, *module, *function;
    insist(cuda, "libcuda.so.1 is missing");
    int device;
    CALL(cuda, cuDeviceGet, (int *, int), &device, (int)strtol(name + strlen("cuda:"), NULL, 10));
    CALL(cuda, cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CALL(cuda, cuCtxSetCurrent, (void *), context);
    CALL(cuda, cuStreamCreate, (void **, unsigned), &stream, 0);
    Bench bench = open_bench(name, (mslgen_device_options){.native_queue = stream}, MSLGEN_BF16);
    mslgen_error *error = NULL;
    mslgen_program *program = compile(&bench, text, &error);

    mslgen_source *source = emit(text, target, &as_bf16);
    const mslgen_entry *entry = mslgen_describe_source(source)->instances[0]->entries[0];
    uint32_t block[16] = {ELEMENTS}, groups = (ELEMENTS - 1) / (entry->threads * entry->lanes) + 1;
    insist(entry->field_count == 1 && strcmp(entry->fields[0]->name, "count") == 0,
           "the first entry is not the one for contiguous tensors");
    char *cubin = compile_cubin(nvrtc, mslgen_describe_source(source));
    CALL(cuda, cuModuleLoadData, (void **, const void *), &module, cubin);
    CALL(cuda, cuModuleGetFunction, (void **, void *, const char *), &function, module,
         entry->name);
    void *tensors[3], *arguments[] = {&tensors[0], &tensors[1], &tensors[2], block};
    for (int i = 0; i < 3; i++)
        tensors[i] = mslgen_buffer_native(bench.args[i].buffer);
    LaunchKernel *launch = (LaunchKernel *)find(cuda, "cuLaunchKernel");

    double seconds[2][LAUNCH_BATCHES];
    for (int batch = 0; batch < 2 * LAUNCH_BATCHES; batch++) {
        int bare = batch % 2, code = 0;
        double start = now();
        for (int i = 0; i < LAUNCHES; i++) {
            if (bare)
                code |= launch(function, groups, 1, 1, entry->threads, 1, 1, 0, stream, arguments,
                               NULL);
            else
                mslgen_launch(program, bench.args, 3, NULL, &error);
        }
        seconds[bare][batch / 2] = (now() - start) / LAUNCHES;
        insist(code == 0, "cuLaunchKernel failed");
        mslgen_device_wait(bench.device, &error);
        require(error);
    }
    print_median("launch", seconds[0], LAUNCH_BATCHES);
    print_median("bare_launch", seconds[1], LAUNCH_BATCHES);
    free(cubin);
    mslgen_source_free(source);
    mslgen_program_free(program);
    close_bench(&bench);
}

int main(int argc, char **argv) {
    insist(argc == 4, "usage: bench-latency DEVICE swiglu.kern EMPTY_FOLDER");
    static char text[1 << 16];
    FILE *file = fopen(argv[2], "r");
    insist(file && fread(text, 1, sizeof text - 1, file), "cannot read the kernel");
    fclose(file);
    measure_chain(20000, "small_seconds", "small_bytes");
    measure_chain(200000, "large_seconds", "large_bytes");

    mslgen_error *error = NULL;
    mslgen_device *device = mslgen_device_open(argv[1], NULL, &error);
    require(error);
    const mslgen_device_info *info = mslgen_describe_device(device);
    bool cuda = strncmp(info->name, "cuda", 4) == 0;
    void *nvrtc = open_nvrtc();
    measure_emit(text, cuda ? info->target : "cuda", nvrtc);
    if (info->target && strncmp(info->name, "sim:", 4) != 0)
        measure_first_results(info->name, argv[3]);
    if (cuda && nvrtc)
        measure_launch(info->name, text, info->target, nvrtc);
    mslgen_device_close(device);
    return 0;
}
