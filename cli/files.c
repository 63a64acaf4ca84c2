// Reading files, and taking their paths apart.
#include "cli/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

Bytes read_file(const char *path, size_t limit) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file)
        die(STATUS_FAULT, "cannot read %s: %s", path, strerror(errno));
    char *data = NULL;
    size_t size = 0;
    int fault = 0;
    for (size_t room = 1 << 14; !fault && !feof(file) && size <= limit; room *= 2) {
        room = room > limit ? limit + 1 : room;
        char *larger = realloc(data, room + 1);
        if (larger) {
            data = larger;
            size += fread(data + size, 1, room - size, file);
            data[size] = '\0';
        }
        fault = !larger ? ENOMEM : ferror(file) ? errno : 0;
    }
    if (file != stdin)
        fclose(file);
    if (data)
        defer(free, data);
    if (fault)
        die(STATUS_FAULT, "cannot read %s: %s", path, strerror(fault));
    if (size > limit)
        die(STATUS_FAULT, "%s is larger than the limit of %zu MiB", path, limit >> 20);
    return (Bytes){data ? data : "", size};
}

static const char *base_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *end_of_stem(const char *base) {
    const char *dot = strrchr(base, '.');
    return dot && dot != base ? dot : base + strlen(base);
}

const char *stem_of(const char *path) {
    const char *base = base_of(path);
    return text_of("%.*s", (int)(end_of_stem(base) - base), base);
}

const char *extension_of(const char *path) {
    const char *end = end_of_stem(base_of(path));
    return *end ? end + 1 : end;
}

static bool is_file(const char *path, const struct stat *file) {
    struct stat found;
    return stat(path, &found) == 0 && found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

bool same_file(const char *a, const char *b) {
    struct stat file;
    return stat(b, &file) == 0 && is_file(a, &file);
}

bool is_standard_output(const char *path) {
    struct stat file;
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0 ||
           (fstat(STDOUT_FILENO, &file) == 0 && is_file(path, &file));
}
