// A device's life, turn, scratch memory and timer.
#include "runtime/device.h"

#include "dialects/hooks.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static bool note_process(mslgen_device *device, mslgen_error **error) {
    device->process = getpid();
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (page == MAP_FAILED)
        return fail_out_of_memory(error);
    device->unforked = page;
#ifdef MADV_WIPEONFORK
    *device->unforked = madvise(page, 1, MADV_WIPEONFORK) == 0;
#endif
    return true;
}

bool device_is_usable(const mslgen_device *device, mslgen_error **error) {
    return present(device, "device", error) &&
           (*device->unforked || getpid() == device->process ||
            fail(error, MSLGEN_INVALID_ARGUMENT,
                 "the device %s was opened before a fork; open another in this process",
                 device->facts.name));
}

mslgen_device *device_open(const Backend *backend, const char *variant,
                           const mslgen_device_options *options, mslgen_error **error) {
    mslgen_device *device = allocate_or_fail(sizeof *device, error);
    if (!device || !note_process(device, error)) {
        free(device);
        return NULL;
    }
    atomic_init(&device->owners, 1);
    device->turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    device->backend = backend;
    bool opened = (device->state = backend->open(variant, options, &device->facts, error));
    Target *target = &device->facts.target;
    if (opened && *target->name)
        opened = add_built_in_dialect(&device->arena, target, error) &&
                 (device->cache = cache_open(backend, device->state, target, options, error));
    if (!opened) {
        mslgen_device_close(device);
        return NULL;
    }
    device->info = (mslgen_device_info){
        .name = device->facts.name,
        .description = device->facts.description,
        .target = *target->name ? target->name : NULL,
        .flushes_subnormals = target->flushes_subnormals,
        .is_gpu = device->backend->wait != NULL,
        .types = ANY_TYPE & ~(*target->name ? uncomputed_types(target) : 0),
    };
    return device;
}

const mslgen_device_info *mslgen_describe_device(const mslgen_device *device) {
    return device ? &device->info : NULL;
}

mslgen_device *device_retain(mslgen_device *device) {
    atomic_fetch_add(&device->owners, 1);
    return device;
}

static void free_scratch(mslgen_device *device) {
    if (device->scratch)
        device->backend->release(device->state, device->scratch, false);
}

void *device_scratch(mslgen_device *device, void *encoder, size_t size, mslgen_error **error) {
    void *recordings = NULL;
    if (device->backend->recording_scratch &&
        !device->backend->recording_scratch(device->state, encoder, size, &recordings, error))
        return NULL;
    if (recordings)
        return recordings;
    if (size > device->scratch_size) {
        free_scratch(device);
        device->scratch = device->backend->allocate(device->state, size, error);
        device->scratch_size = device->scratch ? size : 0;
    }
    return device->scratch;
}

void mslgen_device_close(mslgen_device *device) {
    if (!device_is_usable(device, NULL) || atomic_fetch_sub(&device->owners, 1) > 1)
        return;
    free_scratch(device);
    pthread_mutex_destroy(&device->turn);
    cache_close(device->cache);
    if (device->state)
        device->backend->close(device->state);
    arena_free(&device->arena);
    munmap(device->unforked, 1);
    free(device);
}

bool mslgen_device_flush(mslgen_device *device, mslgen_error **error) {
    return device_is_usable(device, error) &&
           (!device->backend->flush || device->backend->flush(device->state, error));
}

bool mslgen_device_wait(mslgen_device *device, mslgen_error **error) {
    if (!device_is_usable(device, error))
        return false;
    // Another thread's call is let finish, but later ones need not wait for the GPU too.
    pthread_mutex_lock(&device->turn);
    pthread_mutex_unlock(&device->turn);
    return !device->backend->wait || device->backend->wait(device->state, error);
}

static double host_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

bool mslgen_timer_start(mslgen_device *device, mslgen_error **error) {
    if (!device_is_usable(device, error))
        return false;
    device->timer_start = host_seconds();
    return !device->backend->timer_start || device->backend->timer_start(device->state, error);
}

bool mslgen_timer_stop(mslgen_device *device, double *seconds, mslgen_error **error) {
    if (!device_is_usable(device, error) || !present(seconds, "seconds", error))
        return false;
    double start = atomic_exchange(&device->timer_start, 0);
    if (start == 0)
        return fail(error, MSLGEN_INVALID_ARGUMENT, "the timer was not started");
    *seconds = host_seconds() - start;
    return !device->backend->timer_stop ||
           device->backend->timer_stop(device->state, seconds, error);
}
