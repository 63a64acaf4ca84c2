// The names that flags take. A wrong one is wrong usage.
#include "cli/cli.h"

#include <string.h>

mslgen_math math_named(const char *name) {
    const char *modes[] = {[MSLGEN_PRECISE] = "precise", [MSLGEN_FAST] = "fast"};
    if (!name)
        return MSLGEN_PRECISE;
    for (size_t i = 0; i < COUNT(modes); i++)
        if (strcmp(name, modes[i]) == 0)
            return (mslgen_math)i;
    die(STATUS_USAGE, "--math is precise or fast, not '%s'%s", name,
        suggestion(name, (Words){modes, COUNT(modes)}));
}

mslgen_type find_type(const char *name) {
    mslgen_error *error = NULL;
    mslgen_type type = name ? mslgen_find_type(name, &error) : MSLGEN_NO_TYPE;
    require_usage(error);
    return type;
}

void require_target(const char *name) {
    mslgen_error *error = NULL;
    mslgen_op_support support = {0};
    if (name)
        mslgen_query_op(name, "add", MSLGEN_F32, NULL, &support, &error);
    require_usage(error);
}

static void close_device(void *device) { mslgen_device_close(device); }

mslgen_device *open_device(const char *name) {
    mslgen_error *error = NULL;
    mslgen_device *device = mslgen_device_open(name, NULL, &error);
    require_usage(error);
    return defer(close_device, device);
}
