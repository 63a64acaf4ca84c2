// The cuda device on a real GPU, inside a host that uses the driver too. Without one, it skips.
#include "runtime/gpu/driver.h"
#include "tests/support/doubles.h"

static mslgen_error *error;

static void *current_context(const Driver *host) {
    void *context;
    assert_int_equal(host->get_context(&context), 0);
    return context;
}

static void it_runs_and_times_kernels_and_survives_a_lack_of_memory(void **state) {
    (void)state;
    mslgen_device *device = open_or_skip("cuda");
    mslgen_buffer_new(device, (size_t)1 << 45, NULL, &error);
    assert_error(&error, MSLGEN_OUT_OF_MEMORY, "cannot allocate");
    Job job = {.addend = 1};
    double seconds = 0;
    job_prepare(&job, device, &error);
    mslgen_timer_start(device, &error);
    job_launch(&job, JOB_ELEMENTS, &error);
    mslgen_timer_stop(device, &seconds, &error);
    job_check(&job, &error);
    job_run(device, 2, &error);
    assert_ok(error);
    assert_true(seconds > 0);
    job_free(&job);
    mslgen_device_close(device);
}

static void it_works_in_the_hosts_stream_and_leaves_its_context(void **state) {
    (void)state;
    mslgen_device_close(open_or_skip("cuda"));
    Driver host = {0};
    driver_open(&host, &cuda_vendor, &error);
    assert_ok(error);
    assert_null(current_context(&host));
    size_t size = JOB_ELEMENTS * sizeof(uint16_t);
    void *context, *stream, *y;
    assert_int_equal(host.retain_context(&context, 0), 0);
    assert_int_equal(host.set_context(context), 0);
    assert_int_equal(host.create_stream(&stream, 1), 0);
    assert_int_equal(host.allocate(&y, size), 0);

    for (int i = 0; i < 4; i++) {
        void *current = i % 2 ? context : NULL;
        mslgen_device_options options = {.native_queue = i < 2 ? stream : NULL,
                                         .default_stream = i >= 2};
        host.set_context(current);
        mslgen_device *device = mslgen_device_open("cuda", &options, &error);
        Job job = {.addend = i, .y = mslgen_buffer_adopt(device, y, size, &error)};
        job_prepare(&job, device, &error);
        job_launch(&job, JOB_ELEMENTS, &error);
        job_check(&job, &error);
        assert_ok(error);
        assert_ptr_equal(mslgen_buffer_native(job.y), y);
        assert_ptr_equal(current_context(&host), current);
        job_free(&job);
        mslgen_device_close(device);
        assert_ptr_equal(current_context(&host), current);
    }
    assert_int_equal(host.release(y), 0);
    assert_int_equal(host.destroy_stream(stream), 0);
    host.set_context(NULL);
    host.release_context(0);
    driver_close(&host);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_runs_and_times_kernels_and_survives_a_lack_of_memory),
        cmocka_unit_test(it_works_in_the_hosts_stream_and_leaves_its_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
