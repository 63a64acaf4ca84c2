// Matrix products and block scaling, against cpu. The operands are chosen so that every partial
// sum is exact in any order, and so each result must match to the bit.
#include "cli/selftest/selftest.h"

#include <stdlib.h>
#include <string.h>

typedef enum Layout {
    DENSE,
    PADDED,    // rows start at multiples of 32 elements, so that wide loads meet the edges
    TURNED,    // likewise, but column by column
    SCATTERED, // every other element, from an odd place, with the rows backwards
} Layout;

typedef struct Shape {
    int64_t batch, m, n, k;
    Layout left, right; // as matmul_t takes them
    bool selects;       // each row picks one term, so the right operand may hold any finite value
    bool only_full;
} Shape;

// Between them they reach every entry, on each side of the edges of its tiles.
static const Shape shapes[] = {
    {1, 1, 37, 1312, DENSE, DENSE},
    {2, 5, 19, 300, PADDED, PADDED},
    {1, 1, 77, 130, PADDED, TURNED},
    {1, 8, 41, 70, PADDED, TURNED},
    {1, 129, 131, 161, PADDED, PADDED},
    {1, 130, 135, 97, PADDED, TURNED},
    {1, 133, 129, 67, TURNED, TURNED},
    {2, 33, 20, 35, SCATTERED, SCATTERED},
    {1, 3, 9, 45, SCATTERED, SCATTERED},
    {1, 64, 64, 64, DENSE, DENSE, .selects = true},
    {1, 1, 1024, 32, DENSE, DENSE, .selects = true},
    {1, 9, 10, 0, DENSE, DENSE},
    {3, 256, 256, 256, DENSE, DENSE, .only_full = true},
    {1, 384, 130, 200, DENSE, TURNED, .only_full = true},
    {1, 257, 384, 33, TURNED, PADDED, .only_full = true},
    {1, 256, 256, 128, TURNED, TURNED, .only_full = true},
    {1, 127, 63, 255, DENSE, DENSE, .only_full = true},
    {2, 2200, 130, 8, DENSE, DENSE, .only_full = true},
    {1, 700, 3, 256, DENSE, DENSE, .only_full = true},
    {1, 700, 1, 64, TURNED, DENSE, .only_full = true},
    {1, 7, 5000, 96, DENSE, DENSE, .only_full = true},
    {1, 2, 5000, 96, DENSE, TURNED, .only_full = true},
};

typedef struct Operand {
    mslgen_type type, scales;
} Operand;

typedef struct Suite {
    Check *check;
    const char *source;
    Operand operands[2]; // the first is missing for scaled alone
    mslgen_type result;
    bool transposes; // matmul, which takes the right operand as [K, N]
} Suite;

// A tensor of rank 3 in host memory.
typedef struct Sample {
    mslgen_type type;
    int64_t shape[3], strides[3], offset;
    size_t bytes;
    void *data;
} Sample;

enum { MOST_SAMPLES = 6 };

static uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 16;
}

static bool new_sample(Sample *sample, mslgen_type type, int64_t batch, int64_t rows,
                       int64_t columns, Layout layout) {
    int64_t lines = layout == TURNED ? columns : rows, length = layout == TURNED ? rows : columns;
    int64_t pitch = layout == DENSE       ? length
                    : layout == SCATTERED ? 2 * length + 1
                                          : (length + 31) / 32 * 32;
    *sample = (Sample){type, {batch, rows, columns}, {lines * pitch, pitch, 1}};
    if (layout == TURNED)
        *sample = (Sample){type, {batch, rows, columns}, {lines * pitch, 1, pitch}};
    if (layout == SCATTERED)
        *sample = (Sample){
            type, {batch, rows, columns}, {lines * pitch, -pitch, 2}, (lines - 1) * pitch + 1};
    sample->bytes = ((size_t)(batch * lines * pitch) * (size_t)bits_of(type) + 7) / 8;
    sample->data = malloc(sample->bytes + 1);
    // A stray read meets a NaN, where the type has one.
    return sample->data && memset(sample->data, 0xff, sample->bytes);
}

typedef enum Values { SMALL, FINE, ANY_FINITE, ONE_IN_A_ROW, SCALES } Values;

static mslgen_value pick_value(mslgen_type type, Values values, bool is_picked, uint64_t *state) {
    uint64_t random = next_random(state) << 32 ^ next_random(state);
    mslgen_value any = {random >> (64 - bits_of(type))};
    if (values == ONE_IN_A_ROW)
        return nearest(type, is_picked);
    if (values == SCALES)
        return nearest(type, (double)(1 + random % 3) / 2);
    if (!is_float(type))
        return any;
    if (values == ANY_FINITE) {
        // Some devices flush the subnormals of the types that have f32's range.
        double size = real_of(type, any) * real_of(type, any);
        return size > 1e-60 && size < 1e60 ? any : nearest(type, 1);
    }
    // 13 bits, which TF32 would not keep.
    if (values == FINE && bits_of(type) >= 32)
        return nearest(type, (double)(random % 8192) / 1024 - 4);
    return nearest(type, (double)(random % 13) / 2 - 3);
}

static void fill(Sample *sample, Values values, uint64_t *state) {
    for (int64_t b = 0; b < sample->shape[0]; b++)
        for (int64_t i = 0; i < sample->shape[1]; i++)
            for (int64_t j = 0; j < sample->shape[2]; j++) {
                int64_t at = sample->offset + b * sample->strides[0] + i * sample->strides[1] +
                             j * sample->strides[2];
                bool is_picked = j == (i * 7 + 5) % sample->shape[2];
                mslgen_set_element(sample->type, sample->data, (size_t)at,
                                   pick_value(sample->type, values, is_picked, state));
            }
}

static void transpose(Sample *sample) {
    Sample old = *sample;
    for (int axis = 1; axis < 3; axis++) {
        sample->shape[axis] = old.shape[3 - axis];
        sample->strides[axis] = old.strides[3 - axis];
    }
}

// The kernel's tensors, in its order. Returns their count, or 0 if memory ran out.
static size_t make_samples(const Suite *suite, Shape shape, Sample *samples) {
    bool multiplies = suite->operands[0].type;
    uint64_t state = (uint64_t)(shape.m * 1000 + shape.n);
    if (suite->operands[0].scales || suite->operands[1].scales)
        shape.k = (shape.k + 31) / 32 * 32;
    Sample *sample = samples;
    for (int side = !multiplies; side < 2; side++) {
        Operand operand = suite->operands[side];
        int64_t batch = side ? 1 : shape.batch, lines = side ? shape.n : shape.m;
        Layout layout = side ? shape.right : shape.left;
        if (!new_sample(sample, operand.type, batch, lines, shape.k, layout))
            return 0;
        bool is_fine = !side && !suite->operands[1].scales && shape.k < 320;
        fill(sample,
             shape.selects ? (side ? ANY_FINITE : ONE_IN_A_ROW)
             : is_fine     ? FINE
                           : SMALL,
             &state);
        if (side && suite->transposes)
            transpose(sample);
        sample++;
        if (!operand.scales)
            continue;
        int64_t blocks = shape.k / (operand.scales == MSLGEN_F8E8M0 ? 32 : 16);
        if (!new_sample(sample, operand.scales, batch, lines, blocks, layout))
            return 0;
        fill(sample++, SCALES, &state);
    }
    if (multiplies) {
        if (!new_sample(sample, suite->result, shape.batch, 1, shape.n, shape.right))
            return 0;
        fill(sample++, SMALL, &state);
    }
    bool made = multiplies
                    ? new_sample(sample, suite->result, shape.batch, shape.m, shape.n, shape.left)
                    : new_sample(sample, suite->result, 1, shape.n, shape.k, DENSE);
    return made ? (size_t)(sample + 1 - samples) : 0;
}

// Leaves the whole of the last tensor's memory, gaps and all, in `result`.
static void launch(mslgen_device *device, mslgen_program *program, const Sample *samples,
                   size_t count, void *result, mslgen_error **error) {
    mslgen_arg args[MOST_SAMPLES];
    for (size_t i = 0; i < count; i++)
        args[i] = (mslgen_arg){samples[i].type,
                               mslgen_buffer_new(device, samples[i].bytes, samples[i].data, error),
                               3,
                               samples[i].shape,
                               samples[i].strides,
                               samples[i].offset};
    mslgen_launch(program, args, count, NULL, error);
    mslgen_buffer_read(args[count - 1].buffer, 0, result, samples[count - 1].bytes, error);
    for (size_t i = 0; i < count; i++)
        mslgen_buffer_free(args[i].buffer);
}

static void compare(Check *check, Shape shape, const Sample *output, void *const results[2]) {
    mslgen_type type = output->type;
    for (size_t i = 0; i < output->bytes * 8 / (size_t)bits_of(type); i++, check->tried++) {
        mslgen_value got = mslgen_get_element(type, results[0], i);
        mslgen_value want = mslgen_get_element(type, results[1], i);
        char ours[32], theirs[32];
        if (got.bits != want.bits && !check->failures++)
            snprintf(check->example, sizeof check->example,
                     "%s for %s, at element %zu with M, N, K = %d, %d, %d",
                     mslgen_format_value(type, got, ours), mslgen_format_value(type, want, theirs),
                     i, (int)shape.m, (int)shape.n, (int)shape.k);
    }
}

static bool run_suite(const Worker *worker, void *data, mslgen_error **error) {
    const Suite *suite = data;
    mslgen_module *module = mslgen_parse(suite->source, NULL, error);
    mslgen_compile_options options = {worker->plan->options};
    mslgen_device *devices[] = {worker->device, worker->cpu};
    mslgen_program *programs[2];
    for (int i = 0; i < 2; i++)
        programs[i] = mslgen_compile(devices[i], module, &options, error);
    bool ran = !*error;
    for (const Shape *shape = shapes; ran && shape < shapes + COUNT(shapes); shape++) {
        if (shape->only_full && !worker->plan->full)
            continue;
        Sample samples[MOST_SAMPLES] = {0};
        void *results[2] = {0};
        size_t count = make_samples(suite, *shape, samples);
        for (int i = 0; i < 2 && count && (results[i] = malloc(samples[count - 1].bytes + 1)); i++)
            launch(devices[i], programs[i], samples, count, results[i], error);
        ran = results[1] && !*error;
        if (ran)
            compare(suite->check, *shape, &samples[count - 1], results);
        for (int i = 0; i < MOST_SAMPLES; i++)
            free(samples[i].data);
        free(results[0]);
        free(results[1]);
    }
    mslgen_program_free(programs[0]);
    mslgen_program_free(programs[1]);
    mslgen_module_free(module);
    return ran;
}

static mslgen_type result_type(Operand left, Operand right) {
    if (right.scales || (is_float(left.type) && bits_of(left.type) <= 8))
        return MSLGEN_F32;
    if (is_float(left.type) || bits_of(left.type) >= 32)
        return left.type;
    return mslgen_describe_type(left.type)->kind == MSLGEN_SIGNED ? MSLGEN_I32 : MSLGEN_U32;
}

static void add_suite(Plan *plan, const char *op, Operand left, Operand right) {
    Suite *suite = allocate(1, sizeof *suite);
    *suite = (Suite){.operands = {left, right},
                     .result = result_type(left, right),
                     .transposes = strcmp(op, "matmul") == 0};
    const char *params = "", *terms[2] = {"a", "b"}, *result = name_of(suite->result);
    for (int side = !left.type; side < 2; side++) {
        Operand operand = suite->operands[side];
        const char *name = terms[side];
        params = text_of("%s%s%s: %s", params, *params ? ", " : "", name, name_of(operand.type));
        if (operand.scales) {
            params = text_of("%s, %ss: %s", params, name, name_of(operand.scales));
            terms[side] = text_of("scaled(%s, %ss)", name, name);
        }
    }
    const char *expression =
        left.type ? text_of("%s(%s, %s) + c", op, terms[0], terms[1]) : terms[1];
    if (left.type)
        params = text_of("%s, c: %s", params, result);
    suite->source = text_of("kernel test(%s) -> (y: %s) { y = %s }", params, result, expression);
    suite->check = add_check(plan, (Check){.op = op,
                                           .expression = text_of("%s for %s", expression, params),
                                           .type = right.type});
    add_task(plan, (Task){.run = run_suite, .data = suite, .name = suite->check->expression});
}

void plan_matrices(Plan *plan) {
    static const mslgen_type partners[] = {MSLGEN_BF16, MSLGEN_F16, MSLGEN_F32};
    EACH_TYPE(type) {
        if (type == MSLGEN_BOOL || type == MSLGEN_F8E8M0)
            continue;
        Operand plain = {type};
        if (wanted(plan, "matmul", type))
            add_suite(plan, "matmul", plain, plain);
        if (wanted(plan, "matmul_t", type) &&
            (plan->full || plan->ops.count || type == MSLGEN_BF16))
            add_suite(plan, "matmul_t", plain, plain);
        if (!is_float(type) || bits_of(type) > 8 || !wanted(plan, "scaled", type))
            continue;
        bool is_thorough = plan->full || type == MSLGEN_F4E2M1;
        for (int i = 0; i < (is_thorough ? 2 : 1); i++) {
            Operand scaled = {type, i ? MSLGEN_F8E4M3 : MSLGEN_F8E8M0};
            add_suite(plan, "scaled", (Operand){0}, scaled);
            for (size_t k = 0; k < (is_thorough ? COUNT(partners) : 1); k++)
                add_suite(plan, "matmul_t", (Operand){partners[k]}, scaled);
            if (is_thorough)
                add_suite(plan, "matmul_t", (Operand){MSLGEN_F4E2M1, MSLGEN_F8E8M0}, scaled);
        }
    }
}
