// mslgen devices: opens each device in turn.
#include "cli/cli.h"

#include <string.h>

// Prints a device, or if `explain`, the first line of why it does not open.
static bool list_device(const char *name, bool explain) {
    mslgen_error *error = NULL;
    mslgen_device *device = mslgen_device_open(name, NULL, &error);
    bool opened = device != NULL;
    if (opened) {
        const mslgen_device_info *info = mslgen_describe_device(device);
        printf("%-18s %-13s %s\n", info->name, info->target ? info->target : "-",
               info->description);
    } else if (explain) {
        const char *reason = mslgen_error_message(error);
        printf("%-18s %-13s %.*s\n", name, "unavailable", (int)strcspn(reason, "\n"), reason);
    }
    mslgen_device_close(device);
    mslgen_error_free(error);
    return opened;
}

int devices_command(int argc, char **argv) {
    static const struct {
        const char *name;
        bool numbered;
    } kinds[] = {
        {"metal"},          {"cuda", true},     {"hip", true}, {"cpu"}, {"sim:metal:apple7"},
        {"sim:metal:mac2"}, {"sim:hip:gfx942"},
    };
    allow_operands(parse_flags(argc, argv, (Flag[]){{0}}), 0);
    printf("%-18s %-13s %s\n", "DEVICE", "TARGET", "DESCRIPTION");
    for (size_t i = 0; i < COUNT(kinds); i++) {
        bool more = list_device(kinds[i].name, true) && kinds[i].numbered;
        for (int number = 1; more; number++)
            more = list_device(text_of("%s:%d", kinds[i].name, number), false);
    }
    return 0;
}
