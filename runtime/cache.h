// A device's cache of compiled entries, in memory and on disk. It is thread-safe.
#pragma once

#include "runtime/backend.h"

typedef struct Cache Cache;

typedef struct LoadedEntry {
    void *handle; // the back end's
    uint32_t most_threads;
} LoadedEntry;

Cache *cache_open(const Backend *backend, void *state, const Target *target,
                  const mslgen_device_options *options, mslgen_error **error);
// Unloads every entry.
void cache_close(Cache *cache);

// The entry for this source: from memory, from disk, or newly compiled. It stays loaded until it
// is given back.
const LoadedEntry *cache_acquire(Cache *cache, EntrySource source, mslgen_error **error);
void cache_release(Cache *cache, const LoadedEntry *entry);
