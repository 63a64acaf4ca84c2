// Loaded entries are found by a digest of their source. The thread that first asks for one builds
// it outside the lock, and only those that want the same one wait. An entry that nobody holds
// stays loaded, until too many others have gone idle after it.
#include "runtime/cache.h"
#include "runtime/disk_cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum { BUCKETS = 1024, MOST_IDLE = 256, DISK_FORMAT = 1 };

typedef struct Slot {
    LoadedEntry entry; // first, so that it leads back here; its handle is NULL until it is built
    Digest key;
    size_t holders;
    struct Slot *next; // in its bucket
    TAILQ_ENTRY(Slot) idle;
} Slot;

struct Cache {
    const Backend *backend;
    void *state;
    Digest target;
    DiskCache disk;
    pthread_mutex_t lock;
    pthread_cond_t built;
    Slot *buckets[BUCKETS];
    TAILQ_HEAD(, Slot) idle; // the longest idle comes first
    size_t idle_count;
};

static Digest digest_text(const char *text) { return digest_bytes(text, strlen(text)); }

Cache *cache_open(const Backend *backend, void *state, const Target *target,
                  const mslgen_device_options *options, mslgen_error **error) {
    Cache *cache = malloc(sizeof *cache);
    if (cache) {
        *cache = (Cache){.backend = backend,
                         .state = state,
                         .target = digest_text(target->name),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .built = PTHREAD_COND_INITIALIZER};
        TAILQ_INIT(&cache->idle);
        if (disk_cache_locate(&cache->disk, options))
            return cache;
    }
    free(cache);
    fail_out_of_memory(error);
    return NULL;
}

static void unload(const Cache *cache, Slot *slot) {
    cache->backend->unload(cache->state, slot->entry.handle);
    free(slot);
}

void cache_close(Cache *cache) {
    if (!cache)
        return;
    for (size_t i = 0; i < BUCKETS; i++) {
        for (Slot *slot = cache->buckets[i], *next; slot; slot = next) {
            next = slot->next;
            unload(cache, slot);
        }
    }
    pthread_cond_destroy(&cache->built);
    pthread_mutex_destroy(&cache->lock);
    free(cache->disk.folder);
    free(cache);
}

// Frees the binary.
static LoadedEntry load(const Cache *cache, EntrySource source, Binary binary,
                        mslgen_error **error) {
    LoadedEntry entry = {0};
    entry.handle = cache->backend->load(cache->state, source, binary, &entry.most_threads, error);
    free(binary.bytes);
    return entry;
}

static LoadedEntry build(const Cache *cache, EntrySource source, Digest key, mslgen_error **error) {
    const Backend *backend = cache->backend;
    Binary binary = {0};
    bool on_disk = backend->compile && cache->disk.folder;
    if (on_disk) {
        const char *compiler = backend->compiler_identity(cache->state, error);
        if (!compiler)
            return (LoadedEntry){0};
        Digest parts[] = {{DISK_FORMAT}, key, cache->target, digest_text(compiler)};
        key = digest_bytes(parts, sizeof parts);
        // A stored binary that the device will not load is built again.
        if (disk_cache_fetch(&cache->disk, key, &binary)) {
            LoadedEntry entry = load(cache, source, binary, NULL);
            if (entry.handle)
                return entry;
        }
    }
    if (backend->compile && !backend->compile(cache->state, source, &binary, error))
        return (LoadedEntry){0};
    if (on_disk)
        disk_cache_store(&cache->disk, key, binary);
    return load(cache, source, binary, error);
}

// The link that points at the key's slot, or the NULL one that ends its bucket.
static Slot **find(Cache *cache, Digest key) {
    Slot **link = &cache->buckets[key.low % BUCKETS];
    while (*link && memcmp(&(*link)->key, &key, sizeof key) != 0)
        link = &(*link)->next;
    return link;
}

// Holds the key's slot. It is either built, or new and the caller's to build.
static Slot *hold(Cache *cache, Digest key) {
    Slot **link;
    while (*(link = find(cache, key)) && !(*link)->entry.handle)
        pthread_cond_wait(&cache->built, &cache->lock);
    Slot *slot = *link;
    if (!slot) {
        slot = *link = calloc(1, sizeof *slot);
        if (slot)
            *slot = (Slot){.key = key, .holders = 1};
    } else if (slot->holders++ == 0) {
        TAILQ_REMOVE(&cache->idle, slot, idle);
        cache->idle_count--;
    }
    return slot;
}

const LoadedEntry *cache_acquire(Cache *cache, EntrySource source, mslgen_error **error) {
    Digest parts[] = {digest_text(source.text), digest_text(source.name)};
    Digest key = digest_bytes(parts, sizeof parts);
    pthread_mutex_lock(&cache->lock);
    Slot *slot = hold(cache, key);
    pthread_mutex_unlock(&cache->lock);
    if (!slot) {
        fail_out_of_memory(error);
        return NULL;
    }
    if (slot->entry.handle)
        return &slot->entry;

    LoadedEntry entry = build(cache, source, key, error);
    pthread_mutex_lock(&cache->lock);
    slot->entry = entry;
    if (!entry.handle) // a failure is not kept: whoever waits tries again, and gets its own error
        *find(cache, key) = slot->next;
    pthread_cond_broadcast(&cache->built);
    pthread_mutex_unlock(&cache->lock);
    if (entry.handle)
        return &slot->entry;
    free(slot);
    return NULL;
}

void cache_release(Cache *cache, const LoadedEntry *entry) {
    Slot *slot = (Slot *)entry, *evicted = NULL;
    if (!slot)
        return;
    pthread_mutex_lock(&cache->lock);
    if (--slot->holders == 0) {
        TAILQ_INSERT_TAIL(&cache->idle, slot, idle);
        if (++cache->idle_count > MOST_IDLE) {
            evicted = TAILQ_FIRST(&cache->idle);
            TAILQ_REMOVE(&cache->idle, evicted, idle);
            cache->idle_count--;
            *find(cache, evicted->key) = evicted->next;
        }
    }
    pthread_mutex_unlock(&cache->lock);
    if (evicted)
        unload(cache, evicted);
}
