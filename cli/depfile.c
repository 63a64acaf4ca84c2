// The depfile: which files a build must make again when the source changes.
#include "cli/source.h"

#include <string.h>

// A path as both make and ninja read it in a depfile.
static const char *escaped(const char *path, bool target) {
    if (strpbrk(path, "\n\r\t;") || path[strlen(path) - 1] == '\\')
        die(STATUS_FAULT,
            "a depfile cannot name '%s': make has no way to write a line end, a tab, ';' or a "
            "final backslash. Rename the file",
            path);
    if (strchr(path, '='))
        warn("ninja reads '%s' in a depfile, but make cannot, because of its '='", path);
    char *text = allocate(4 * strlen(path) + 1, 1), *end = text;
    size_t backslashes = 0;
    for (const char *c = path; *c; c++) {
        if (strchr(" #:|", *c) || (*c == '%' && target)) {
            memset(end, '\\', backslashes + 1); // those before it are doubled
            end += backslashes + 1;
        } else if (*c == '$') {
            *end++ = '$';
        }
        backslashes = *c == '\\' ? backslashes + 1 : 0;
        *end++ = *c;
    }
    return text;
}

const char *depfile_of(Words targets, const char *source) {
    const char *text = "";
    for (size_t i = 0; i < targets.count; i++)
        text = text_of("%s%s%s", text, i ? " " : "", escaped(targets.items[i], true));
    return text_of("%s:%s%s\n", text, source ? " " : "", source ? escaped(source, false) : "");
}
