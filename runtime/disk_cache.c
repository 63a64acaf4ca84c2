// An entry is the file KEY.bin: the binary, then its key and its checksum. Readers take no
// lock. A writer locks the tally file, writes under one fixed name and renames, so a killed one
// leaves at most that file behind. The tally is an upper bound on the entries' total size. Only
// when it passes the limit is the folder listed, and the entries used longest ago removed.
#include "runtime/disk_cache.h"
#include "runtime/loader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#define HOME_CACHE "/Library/Caches/mslgen"
#define MODIFIED st_mtimespec
#else
#define HOME_CACHE "/.cache/mslgen"
#define MODIFIED st_mtim
#endif
#define TALLY "mslgen.tally"
#define INCOMING "mslgen.incoming"
#define SUFFIX ".bin"

enum { KEY_DIGITS = 32, NAME_SIZE = KEY_DIGITS + sizeof SUFFIX, DEFAULT_BYTES = 256 << 20 };

typedef struct Trailer {
    Digest key, checksum;
} Trailer;

// The complement shows damage.
typedef struct Tally {
    uint64_t bytes, complement;
} Tally;

bool disk_cache_locate(DiskCache *disk, const mslgen_device_options *options) {
    *disk = (DiskCache){.most_bytes = options->cache_bytes ? options->cache_bytes : DEFAULT_BYTES};
    const char *off = environment("MSLGEN_NO_DISK_CACHE"), *xdg = environment("XDG_CACHE_HOME");
    if (options->no_disk_cache || (off && strcmp(off, "0") != 0))
        return true;
    const char *const places[][2] = {
        {options->cache_dir, ""},
        {environment("MSLGEN_CACHE_DIR"), ""},
        {xdg && xdg[0] == '/' ? xdg : NULL, "/mslgen"},
        {environment("HOME"), HOME_CACHE},
    };
    for (size_t i = 0; i < COUNT(places); i++) {
        if (!places[i][0] || !places[i][0][0])
            continue;
        size_t size = strlen(places[i][0]) + strlen(places[i][1]) + 1;
        disk->folder = malloc(size);
        return disk->folder && snprintf(disk->folder, size, "%s%s", places[i][0], places[i][1]);
    }
    return true;
}

static void name_entry(Digest key, char name[NAME_SIZE]) {
    snprintf(name, NAME_SIZE, "%016" PRIx64 "%016" PRIx64 SUFFIX, key.high, key.low);
}

static int open_folder(const char *path) { return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC); }

// Does not wait, should the name be a pipe's.
static FILE *open_file(int folder, const char *name, int flags, const char *mode) {
    int descriptor = openat(folder, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, mode);
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

// ---- Reading ------------------------------------------------------------------------------------

static bool read_entry(FILE *file, uint64_t most_bytes, Digest key, Binary *binary) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size <= sizeof(Trailer) || (uint64_t)status.st_size > most_bytes)
        return false;
    size_t size = (size_t)status.st_size - sizeof(Trailer);
    char *bytes = malloc(size + sizeof(Trailer));
    if (bytes && fread(bytes, size + sizeof(Trailer), 1, file) == 1) {
        Trailer wanted = {key, digest_bytes(bytes, size)};
        if (memcmp(bytes + size, &wanted, sizeof wanted) == 0) {
            futimens(fileno(file), NULL); // marks it as lately used
            *binary = (Binary){bytes, size};
            return true;
        }
    }
    free(bytes);
    return false;
}

bool disk_cache_fetch(const DiskCache *disk, Digest key, Binary *binary) {
    int folder = open_folder(disk->folder);
    if (folder < 0)
        return false;
    char name[NAME_SIZE];
    name_entry(key, name);
    FILE *file = open_file(folder, name, O_RDONLY, "rb");
    close(folder);
    if (!file)
        return false;
    bool found = read_entry(file, disk->most_bytes, key, binary);
    fclose(file);
    return found;
}

// ---- Making room --------------------------------------------------------------------------------

typedef struct Stored {
    char name[NAME_SIZE];
    uint64_t size;
    struct timespec used;
} Stored;

typedef struct Sweep {
    DIR *listing;
    uint64_t most, keep; // if there are more than `most` bytes, `keep` stay
    uint64_t total;
} Sweep;

static int by_last_use(const void *left, const void *right) {
    struct timespec a = ((const Stored *)left)->used, b = ((const Stored *)right)->used;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

// The folder may hold the user's own files too.
static bool is_entry_name(const char *name) {
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && strcmp(name + KEY_DIGITS, SUFFIX) == 0;
}

static void sweep_entries(Arena *arena, void *data) {
    Sweep *sweep = data;
    int folder = dirfd(sweep->listing);
    LIST(Stored) entries = {0};
    for (const struct dirent *item; (item = readdir(sweep->listing));) {
        struct stat status;
        if (!is_entry_name(item->d_name) ||
            fstatat(folder, item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        Stored stored = {.size = (uint64_t)status.st_size, .used = status.MODIFIED};
        memcpy(stored.name, item->d_name, NAME_SIZE);
        PUSH(arena, entries, stored);
        sweep->total += stored.size;
    }
    if (!entries.count || sweep->total <= sweep->most)
        return;
    qsort(entries.items, entries.count, sizeof(Stored), by_last_use);
    for (size_t i = 0; i < entries.count && sweep->total > sweep->keep; i++)
        if (unlinkat(folder, entries.items[i].name, 0) == 0)
            sweep->total -= entries.items[i].size;
}

// Books `size` bytes in the tally before they are written, so that it never falls short.
static bool reserve(const DiskCache *disk, int tally_file, uint64_t size) {
    uint64_t most = disk->most_bytes - sizeof(Tally) - size;
    Tally tally;
    if (pread(tally_file, &tally, sizeof tally, 0) != sizeof tally ||
        tally.bytes != ~tally.complement || tally.bytes > most) {
        // Some slack keeps the next writers from listing the folder again.
        Sweep sweep = {.listing = opendir(disk->folder), .most = most, .keep = most - most / 8};
        if (!sweep.listing)
            return false;
        bool swept = arena_run(sweep_entries, &sweep, NULL);
        closedir(sweep.listing);
        if (!swept || sweep.total > most)
            return false;
        tally.bytes = sweep.total;
    }
    tally = (Tally){tally.bytes + size, ~(tally.bytes + size)};
    return pwrite(tally_file, &tally, sizeof tally, 0) == sizeof tally;
}

// ---- Writing ------------------------------------------------------------------------------------

// Entries are code that will run, so new folders are the user's alone.
static int make_folder(const char *path) {
    int folder = open_folder(path);
    char *partial = folder < 0 ? strdup(path) : NULL;
    if (!partial)
        return folder;
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(partial, 0700);
        *slash = '/';
    }
    free(partial);
    mkdir(path, 0700);
    return open_folder(path);
}

// Gives up on a holder that has been stopped. Where the file system has no locks, the checksum
// still catches two writers' mix.
static bool lock(int file) {
    for (int milliseconds = 0; milliseconds < 2000; milliseconds++) {
        if (flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return true;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return false;
}

static void write_entry(int folder, Digest key, Binary binary) {
    unlinkat(folder, INCOMING, 0);
    FILE *file = open_file(folder, INCOMING, O_WRONLY | O_CREAT | O_EXCL, "wb");
    if (!file)
        return;
    char name[NAME_SIZE];
    name_entry(key, name);
    Trailer trailer = {key, digest_bytes(binary.bytes, binary.size)};
    bool written = fwrite(binary.bytes, binary.size, 1, file) == 1 &&
                   fwrite(&trailer, sizeof trailer, 1, file) == 1;
    if (fclose(file) != 0 || !written || renameat(folder, INCOMING, folder, name) != 0)
        unlinkat(folder, INCOMING, 0);
}

void disk_cache_store(const DiskCache *disk, Digest key, Binary binary) {
    uint64_t size = binary.size + sizeof(Trailer);
    struct rlimit file_size; // to write past it would raise a signal that ends the host
    if (size + sizeof(Tally) > disk->most_bytes ||
        (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && size > file_size.rlim_cur))
        return;
    int folder = make_folder(disk->folder);
    if (folder < 0)
        return;
    int tally = openat(folder, TALLY, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
    if (tally >= 0) {
        if (lock(tally) && reserve(disk, tally, size))
            write_entry(folder, key, binary);
        flock(tally, LOCK_UN); // closing would not do, had the host forked meanwhile
        close(tally);
    }
    close(folder);
}
