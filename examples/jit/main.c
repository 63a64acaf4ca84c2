// JIT in a host app: compile a kernel once, launch it many times, and wait once.
// Usage: jit [DEVICE]
#include <mslgen.h>

#include <stdio.h>

enum { COUNT = 1000, STEPS = 100 };

// Each step moves p a tenth of the way to its goal.
static const char kernel[] = "kernel approach(inout p: f32, goal: f32, scalar rate: f32) {\n"
                             "    p = p + rate * (goal - p)\n"
                             "}\n";

int main(int argc, char **argv) {
    float p[COUNT] = {0}, goal[COUNT];
    for (int i = 0; i < COUNT; i++)
        goal[i] = (float)i;

    // Once `error` is set the calls do nothing, so one test at the end is enough.
    mslgen_error *error = NULL;
    mslgen_device *device = mslgen_device_open(argc > 1 ? argv[1] : "auto", NULL, &error);
    mslgen_module *module = mslgen_parse(kernel, NULL, &error);
    mslgen_program *program = mslgen_compile(device, module, NULL, &error);
    mslgen_buffer *p_buffer = mslgen_buffer_new(device, sizeof p, p, &error);
    mslgen_buffer *goal_buffer = mslgen_buffer_new(device, sizeof goal, goal, &error);

    const int64_t shape[] = {COUNT};
    const mslgen_arg args[] = {
        {.type = MSLGEN_F32, .buffer = p_buffer, .rank = 1, .shape = shape},
        {.type = MSLGEN_F32, .buffer = goal_buffer, .rank = 1, .shape = shape},
        {.type = MSLGEN_F32, .value.f32 = 0.1F},
    };
    for (int step = 0; step < STEPS; step++)
        mslgen_launch(program, args, 3, NULL, &error);
    mslgen_device_wait(device, &error);
    mslgen_buffer_read(p_buffer, 0, p, sizeof p, &error);

    // 0.9^100 of the way is left, which is 2.7e-5.
    int wrong = 0;
    for (int i = 1; i < COUNT; i++) {
        float left = (goal[i] - p[i]) / goal[i];
        wrong += !(left > 2.5e-5F && left < 2.9e-5F);
    }
    if (error)
        fprintf(stderr, "%s\n", mslgen_error_message(error));
    else
        printf("%d steps on %s: %d wrong\n", STEPS, mslgen_describe_device(device)->name, wrong);
    int status = error || wrong;

    mslgen_buffer_free(goal_buffer);
    mslgen_buffer_free(p_buffer);
    mslgen_program_free(program);
    mslgen_module_free(module);
    mslgen_device_close(device);
    mslgen_error_free(error);
    return status;
}
