// The cpu device's memory.
#include "runtime/backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *open_cpu(const char *variant, const mslgen_device_options *options, DeviceFacts *facts,
                      mslgen_error **error) {
    if (variant || options->native_device || options->native_queue) {
        fail(error, MSLGEN_INVALID_ARGUMENT, "the device cpu takes no number and no native handle");
        return NULL;
    }
    snprintf(facts->name, sizeof facts->name, "cpu");
    snprintf(facts->description, sizeof facts->description, "the reference, in higher precision");
    return facts; // any state that is not NULL
}

static void close_cpu(void *state) { (void)state; }

static void *allocate(void *state, size_t size, mslgen_error **error) {
    (void)state;
    void *memory = size <= PTRDIFF_MAX ? calloc(1, size) : NULL;
    if (!memory)
        fail(error, MSLGEN_OUT_OF_MEMORY, "cpu cannot allocate %zu bytes", size);
    return memory;
}

static void release(void *state, void *memory, bool adopted) {
    (void)state;
    if (!adopted)
        free(memory);
}

static bool copy(void *state, void *to, size_t to_offset, void *from, size_t from_offset,
                 size_t size, mslgen_error **error) {
    (void)state, (void)error;
    memmove((char *)to + to_offset, (char *)from + from_offset, size);
    return true;
}

const Backend cpu_backend = {
    .name = "cpu",
    .addressed = true,
    .open = open_cpu,
    .close = close_cpu,
    .allocate = allocate,
    .release = release,
    .copy = copy,
};
