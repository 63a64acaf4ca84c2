// Devices and buffers, as the rest of the runtime sees them.
#pragma once

#include "runtime/cache.h"

#include <pthread.h>
#include <stdatomic.h>

struct mslgen_device {
    const Backend *backend;
    void *state;
    DeviceFacts facts;
    mslgen_device_info info;
    Cache *cache;         // NULL if the device runs no source
    atomic_size_t owners; // the caller, and each buffer and program
    _Atomic double timer_start;
    pthread_mutex_t scratch_lock;
    void *scratch;
    size_t scratch_size;
};

struct mslgen_buffer {
    mslgen_device *device;
    void *memory; // NULL if the size is 0
    size_t size;
    bool adopted;
};

// Adds an owner, which mslgen_device_close takes away.
mslgen_device *device_retain(mslgen_device *device);

// Work runs in order, so one scratch buffer serves every launch, if each holds it while it queues
// its dispatches. It grows to the largest size asked for. On failure nothing is held.
void *device_hold_scratch(mslgen_device *device, size_t size, mslgen_error **error);
void device_release_scratch(mslgen_device *device);
