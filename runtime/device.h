// Devices and buffers, as the rest of the runtime sees them.
#pragma once

#include "runtime/cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

struct mslgen_device {
    const Backend *backend;
    void *state;
    DeviceFacts facts;
    Arena arena; // has the dialect of its target, which programs with no hooks share
    mslgen_device_info info;
    Cache *cache;         // NULL if the device runs no source
    atomic_size_t owners; // the caller, and each buffer and program
    _Atomic double timer_start;
    pid_t process;  // that opened it
    bool *unforked; // a page that is set only in that process, which spares asking the system
    // Held while one call queues its work, however many steps that takes. Guards the scratch.
    pthread_mutex_t turn;
    void *scratch;
    size_t scratch_size;
};

struct mslgen_buffer {
    mslgen_device *device;
    void *memory; // NULL if the size is 0
    Region region;
    size_t size;
    bool adopted;
};

// `variant` is as for the back end's `open`.
mslgen_device *device_open(const Backend *backend, const char *variant,
                           const mslgen_device_options *options, mslgen_error **error);
// Adds an owner, which mslgen_device_close takes away.
mslgen_device *device_retain(mslgen_device *device);

// Refuses NULL, and a device that came through fork(): its locks may be held by threads that the
// child lacks, and no vendor's library survives. Returns whether the call may go on.
bool device_is_usable(const mslgen_device *device, mslgen_error **error);

// For a launch that has the turn or an encoder. Work runs in order, so one buffer serves all but
// those that go into a graph or an encoder. It grows to the largest size asked for.
void *device_scratch(mslgen_device *device, void *encoder, size_t size, mslgen_error **error);
