// Many threads on one device. `make tsan` runs this under ThreadSanitizer.
#include "ir/error.h"
#include "tests/support/doubles.h"

#include <pthread.h>

enum { THREADS = 16, KERNELS = 3, ROUNDS = 5 };

typedef struct Worker {
    pthread_t thread;
    mslgen_device *device;
    mslgen_program *shared; // for addend 0; it has not been launched yet
    int addend;
    mslgen_error *error;
} Worker;

static void *work(void *data) {
    Worker *worker = data;
    for (int round = 0; round < ROUNDS; round++) {
        Job job = {.program = worker->shared};
        job_prepare(&job, worker->device, &worker->error);
        job_launch(&job, JOB_ELEMENTS, &worker->error);
        mslgen_device_flush(worker->device, &worker->error);
        job_run(worker->device, worker->addend, &worker->error);
        job_check(&job, &worker->error);
        job_free(&(Job){.x = job.x, .y = job.y});
    }
    return NULL;
}

static void crowd(mslgen_device *device) {
    mslgen_error *error = NULL;
    mslgen_program *shared = job_compile(device, 0, &error);
    assert_ok(error);
    Worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (Worker){.device = device, .shared = shared, .addend = i % KERNELS};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        assert_ok(workers[i].error);
    mslgen_program_free(shared);
    mslgen_device_close(device);
}

static void on_the_best_device_at_hand(void **state) {
    (void)state;
    crowd(open_or_skip("auto"));
}

static void on_the_cpu(void **state) {
    (void)state;
    crowd(open_or_skip("cpu"));
}

static void on_the_simulator(void **state) {
    (void)state;
    crowd(open_or_skip("sim:metal"));
}

static void over_the_doubles_each_kernel_compiles_once(void **state) {
    (void)state;
    static const struct {
        const char *name;
        int trial_compiles;
    } devices[] = {{"metal", 1}, {"hip", 0}};
    for (size_t i = 0; i < COUNT(devices); i++) {
        const Stage *stage = use_double(devices[i].name, "");
        mslgen_device_options options = {.no_disk_cache = true};
        crowd(mslgen_device_open(devices[i].name, &options, NULL));
        assert_int_equal(stage->compiles, KERNELS + devices[i].trial_compiles);
        assert_int_equal(stage->live, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_the_best_device_at_hand),
        cmocka_unit_test(on_the_cpu),
        cmocka_unit_test(on_the_simulator),
        cmocka_unit_test(over_the_doubles_each_kernel_compiles_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
