#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

void fail_test(const char *file, int line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    _fail(file, line);
    abort();
}

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line) {
    if ((strstr(text, part) != NULL) != wanted)
        fail_test(file, line, "%s \"%s\" in:\n%.4000s", wanted ? "no" : "found", part, text);
}

void check_error(mslgen_error **error, mslgen_status status, const char *part, const char *file,
                 int line) {
    if (mslgen_error_status(*error) != status)
        fail_test(file, line, "wanted status %d and \"%s\", got %d: %s", status, part,
                  mslgen_error_status(*error), mslgen_error_message(*error));
    check_contains(mslgen_error_message(*error), part, true, file, line);
    mslgen_error_free(*error);
    *error = NULL;
}

static _Noreturn void skip_because(const char *missing) {
    print_message("skipped, for want of: %s\n", missing);
    skip();
    abort();
}

void skip_without(const char *toolchain) {
    if (getenv("CI"))
        fail_msg("CI must have: %s", toolchain);
    skip_because(toolchain);
}

void skip_without_libclang(void) {
    mslgen_error *error = NULL;
    mslgen_check("\n", NULL, &error);
    mslgen_status status = mslgen_error_status(error);
    mslgen_error_free(error);
    if (status == MSLGEN_UNAVAILABLE)
        skip_without("libclang");
}

uint64_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state ^ state >> 29 ^ state >> 47;
}

mslgen_device *open_or_skip(const char *name) {
    mslgen_error *error = NULL;
    mslgen_device *device = mslgen_device_open(name, NULL, &error);
    if (mslgen_error_status(error) == MSLGEN_UNAVAILABLE) {
        char reason[256];
        snprintf(reason, sizeof reason, "%s (%s)", name, mslgen_error_message(error));
        mslgen_error_free(error);
        if (strncmp(name, "sim:", 4) == 0)
            skip_without(reason);
        skip_because(reason);
    }
    assert_ok(error);
    return device;
}

static char *read_stream(FILE *stream, size_t *size) {
    char *bytes = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&bytes, &length);
    char chunk[4096];
    for (size_t got; (got = fread(chunk, 1, sizeof chunk, stream)) > 0;)
        fwrite(chunk, 1, got, memory);
    fclose(memory);
    if (size)
        *size = length;
    return bytes;
}

int shell(char **output, const char *format, ...) {
    char *command = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&command, &length);
    va_list args;
    va_start(args, format);
    fputs("exec 2>&1\n", memory);
    vfprintf(memory, format, args);
    va_end(args);
    fclose(memory);
    FILE *child = popen(command, "r");
    free(command);
    if (!child)
        fail_msg("cannot start a shell");
    char *printed = read_stream(child, NULL);
    int status = pclose(child);
    if (output)
        *output = printed;
    else
        free(printed);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

char *read_whole(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file)
        fail_msg("cannot read %s", path);
    char *bytes = read_stream(file, size);
    fclose(file);
    return bytes;
}

void write_whole(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        fail_msg("cannot write %s", path);
}

int make_scratch(void **state) {
    char path[] = "/tmp/mslgen-test-XXXXXX";
    *state = mkdtemp(path) ? strdup(path) : NULL;
    return *state ? 0 : -1;
}

int remove_scratch(void **state) {
    int status = shell(NULL, "chmod -R u+rwx '%s' && rm -rf '%s'", (char *)*state, (char *)*state);
    free(*state);
    return status;
}
