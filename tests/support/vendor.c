#include "tests/support/vendor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

mslgen_status vendor_compile(const char *target, const char *text, char **output, size_t *size) {
    void *folder;
    assert_int_equal(make_scratch(&folder), 0);
    char source[64], binary[64];
    snprintf(source, sizeof source, "%s/source", (char *)folder);
    snprintf(binary, sizeof binary, "%s/binary", (char *)folder);
    write_whole(source, text, strlen(text));
    // The compilers never free their own state.
    int status = shell(output,
                       "LD_LIBRARY_PATH=\"${TOOLCHAINS:-.toolchains}/%s/lib"
                       "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\" ASAN_OPTIONS=detect_leaks=0 "
                       "%s/tests/tools/compile '%s' %s < %s",
                       strncmp(target, "hip", 3) == 0 ? "hiprtc" : "nvrtc", BUILD_DIR, target,
                       binary, source);
    if (status == MSLGEN_OK) {
        free(*output);
        *output = read_whole(binary, size);
    }
    remove_scratch(&folder);
    if (status == MSLGEN_UNAVAILABLE && strstr(*output, "cannot load")) {
        char reason[512];
        snprintf(reason, sizeof reason, "what `make toolchains` fetches: %s", *output);
        free(*output);
        skip_without(reason);
    }
    return status;
}

void assert_compiles(const char *target, const char *text) {
    char *output;
    mslgen_status status = vendor_compile(target, text, &output, NULL);
    if (status != MSLGEN_OK)
        fail_msg("%s refused the source (status %d):\n%.4000s", target, status, output);
    free(output);
}

void require_compiler(const char *target) {
    assert_compiles(target, "extern \"C\" __global__ void nothing() {}\n");
}
