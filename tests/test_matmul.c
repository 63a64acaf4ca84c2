// Matrix products and block scaling, on cpu, the simulators and cuda. The oracle here is three
// loops over plain numbers, and decodes minifloats from their fields.
#include "api/program.h"
#include "codegen/schedules/matmul/plan.h"
#include "tests/support/command.h"
#include "tests/support/vendor.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARGS = 8, RANK = MSLGEN_MAX_RANK };

static const char *const simulators[] = {"sim:metal:apple7", "sim:metal:mac2", "sim:hip:gfx942"};
static mslgen_error *error;

// ---- Tensors ------------------------------------------------------------------------------------

typedef enum Layout {
    DENSE,
    PADDED, // each row starts at a multiple of 32
    TURNED, // likewise, with the last two axes changing places in memory
    ODD,    // every other element from an odd one, the last axis backwards
} Layout;

// Sizes, strides and places count their axes from the last.
typedef struct Tensor {
    mslgen_type type;
    int rank;
    int64_t sizes[RANK], strides[RANK], offset;
    unsigned char *data;
    size_t bytes;
} Tensor;

static const mslgen_type_info *info_of(mslgen_type type) { return mslgen_describe_type(type); }
static bool is_float(mslgen_type type) { return info_of(type)->kind == MSLGEN_FLOATING; }

static long double value_of(mslgen_type type, uint64_t bits) {
    const mslgen_type_info *info = info_of(type);
    if (type == MSLGEN_F8E8M0)
        return bits == 255 ? NAN : ldexpl(1, (int)bits - 127);
    uint64_t sign = 1ull << (info->bits - 1), size = bits & (sign - 1);
    uint64_t one = 1ull << info->mantissa_bits;
    int field = (int)(size / one), bias = (1 << (info->exponent_bits - 1)) - 1;
    long double value = ldexpl((long double)(size % one + (field ? one : 0)),
                               (field ? field : 1) - bias - info->mantissa_bits);
    if (size > info->largest)
        value = info->has_infinity && size == info->largest + 1 ? INFINITY : NAN;
    return bits & sign ? -value : value;
}

static uint64_t bits_of(mslgen_type type, double value) {
    return mslgen_cast(type, MSLGEN_F64, (mslgen_value){.f64 = value}).bits;
}

static uint64_t random_element(mslgen_type type) {
    uint64_t bits = random_bits() >> (64 - info_of(type)->bits);
    if (type == MSLGEN_F8E8M0)
        return 124 + bits % 6;
    if (is_float(type) && info_of(type)->bits > 8)
        return bits_of(type, ldexp((double)(random_bits() >> 11), -51) - 2);
    return is_float(type) && !isfinite(value_of(type, bits)) ? 0 : bits;
}

static size_t index_of(const Tensor *tensor, const int64_t *place) {
    int64_t index = tensor->offset;
    for (int axis = 0; axis < tensor->rank; axis++)
        index += tensor->sizes[axis] > 1 ? place[axis] * tensor->strides[axis] : 0;
    return (size_t)index;
}

static uint64_t get(const Tensor *tensor, const int64_t *place) {
    return mslgen_get_element(tensor->type, tensor->data, index_of(tensor, place)).bits;
}

static int64_t count_of(const Tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->sizes[axis];
    return count;
}

static void place_of(const Tensor *tensor, int64_t number, int64_t *place) {
    memset(place, 0, RANK * sizeof *place);
    for (int axis = 0; axis < tensor->rank; number /= tensor->sizes[axis++])
        place[axis] = number % tensor->sizes[axis];
}

// Gives a tensor whose type and sizes are set random elements. Its gaps have every bit set.
static void make_tensor(Tensor *tensor, Layout layout) {
    int64_t stride = layout == ODD ? 2 : 1, place[RANK];
    for (int i = 0; i < tensor->rank; i++) {
        int axis = layout == TURNED && i < 2 && tensor->rank > 1 ? 1 - i : i;
        tensor->strides[axis] = stride;
        stride *= tensor->sizes[axis];
        if (i == 0 && (layout == PADDED || layout == TURNED))
            stride = (stride + 31) / 32 * 32;
    }
    if (layout == ODD) {
        tensor->strides[0] = -2;
        tensor->offset = 2 * tensor->sizes[0] - 1;
    }
    tensor->bytes = ((size_t)stride * (size_t)info_of(tensor->type)->bits + 7) / 8;
    tensor->data = memset(malloc(tensor->bytes + 1), 0xff, tensor->bytes);
    for (int64_t i = 0; i < count_of(tensor); i++) {
        place_of(tensor, i, place);
        mslgen_set_element(tensor->type, tensor->data, index_of(tensor, place),
                           (mslgen_value){random_element(tensor->type)});
    }
}

static Tensor make_scales(const Tensor *values, mslgen_type type, Layout layout) {
    Tensor scales = {type, values->rank};
    memcpy(scales.sizes, values->sizes, sizeof scales.sizes);
    scales.sizes[0] /= type == MSLGEN_F8E8M0 ? 32 : 16;
    make_tensor(&scales, layout);
    return scales;
}

static long double scaled_value(const Tensor *values, const Tensor *scales, const int64_t *place) {
    long double value = value_of(values->type, get(values, place));
    if (!scales->type)
        return value;
    int64_t block[RANK];
    memcpy(block, place, sizeof block);
    block[0] /= scales->type == MSLGEN_F8E8M0 ? 32 : 16;
    return (float)(value * value_of(scales->type, get(scales, block)));
}

// ---- Running ------------------------------------------------------------------------------------

typedef struct Runner {
    mslgen_device *device;
    mslgen_program *program;
} Runner;

static Runner compile_as(mslgen_math math, const char *device, const char *text) {
    Runner kernel = {open_or_skip(device)};
    mslgen_module *module = mslgen_parse(text, NULL, &error);
    kernel.program = mslgen_compile(kernel.device, module,
                                    &(mslgen_compile_options){.kernel.math = math}, &error);
    assert_ok(error);
    mslgen_module_free(module);
    return kernel;
}

static Runner compile(const char *device, const char *text) {
    return compile_as(MSLGEN_PRECISE, device, text);
}

static void release(Runner kernel) {
    mslgen_program_free(kernel.program);
    mslgen_device_close(kernel.device);
}

// Tensors with no type are left out. The last is the output, which comes back as *result.
static void launch(Runner kernel, const Tensor *tensors, size_t count, Tensor *result) {
    mslgen_arg args[MOST_ARGS], *arg = args;
    int64_t shapes[MOST_ARGS][RANK], strides[MOST_ARGS][RANK];
    for (size_t i = 0; i < count; i++) {
        const Tensor *t = &tensors[i];
        for (int axis = 0; axis < t->rank; axis++) {
            shapes[i][axis] = t->sizes[t->rank - 1 - axis];
            strides[i][axis] = t->strides[t->rank - 1 - axis];
        }
        if (t->type)
            *arg++ = (mslgen_arg){
                t->type,    mslgen_buffer_new(kernel.device, t->bytes, t->data, &error),
                t->rank,    shapes[i],
                strides[i], t->offset};
    }
    *result = tensors[count - 1];
    result->data = malloc(result->bytes + 1);
    mslgen_launch(kernel.program, args, (size_t)(arg - args), NULL, &error);
    mslgen_buffer_read(arg[-1].buffer, 0, result->data, result->bytes, &error);
    assert_ok(error);
    while (arg > args)
        mslgen_buffer_free((--arg)->buffer);
}

// ---- Products -----------------------------------------------------------------------------------

typedef struct Types {
    mslgen_type a, b, a_scales, b_scales;
    bool transposed; // matmul_t
} Types;

typedef struct Case {
    int64_t m, n, k;
    Layout a, b, y;
    int64_t a_batch[6], b_batch[6]; // from the last axis, until a zero
} Case;

enum { A, A_SCALES, B, B_SCALES, BIAS, Y, TENSORS };

// f16 and bf16 are left unrounded, so that the sum itself is judged.
static mslgen_type result_of(Types types) {
    if (is_float(types.a))
        return types.a == MSLGEN_F64 ? types.a : MSLGEN_F32;
    if (info_of(types.a)->bits >= 32)
        return types.a;
    return info_of(types.a)->kind == MSLGEN_SIGNED ? MSLGEN_I32 : MSLGEN_U32;
}

static const char *product_text(Types types) {
    static char text[400];
    char scales[2][32] = {"", ""};
    const char *result = info_of(result_of(types))->name;
    if (types.a_scales)
        snprintf(scales[0], sizeof scales[0], "sa: %s, ", info_of(types.a_scales)->name);
    if (types.b_scales)
        snprintf(scales[1], sizeof scales[1], "sb: %s, ", info_of(types.b_scales)->name);
    snprintf(
        text, sizeof text,
        "kernel test(a: %s, %sb: %s, %sbias: %s, inout y: %s) { y = %s(%s(%s, %s)) + bias - y }",
        info_of(types.a)->name, scales[0], info_of(types.b)->name, scales[1], result, result,
        result, types.transposed ? "matmul_t" : "matmul", types.a_scales ? "scaled(a, sa)" : "a",
        types.b_scales ? "scaled(b, sb)" : "b");
    return text;
}

static Tensor matrices(mslgen_type type, int64_t rows, int64_t columns, const int64_t *batch,
                       Layout layout) {
    Tensor tensor = {type, 2, {columns, rows}};
    for (; tensor.rank < RANK && batch[tensor.rank - 2]; tensor.rank++)
        tensor.sizes[tensor.rank] = batch[tensor.rank - 2];
    make_tensor(&tensor, layout);
    return tensor;
}

static uint64_t extended(const Tensor *tensor, const int64_t *place) {
    int spare = 64 - info_of(tensor->type)->bits;
    uint64_t bits = get(tensor, place);
    bool negative = info_of(tensor->type)->kind == MSLGEN_SIGNED && (bits << spare) >> 63;
    return negative ? bits | ~(UINT64_MAX >> spare) : bits;
}

static bool is_right(const Tensor *t, const Tensor *result, const int64_t *place, Types types) {
    int64_t left[RANK], right[RANK], depth = t[A].sizes[0];
    memcpy(left, place, sizeof left);
    memcpy(right, place, sizeof right);
    right[types.transposed] = place[0];
    mslgen_type type = result->type;
    uint64_t whole = get(&t[BIAS], place) - get(&t[Y], place);
    long double real = 0, size = 4;
    for (int64_t k = 0; k < depth; k++) {
        left[0] = right[!types.transposed] = k;
        if (!is_float(type)) {
            whole += extended(&t[A], left) * extended(&t[B], right);
            continue;
        }
        long double term =
            scaled_value(&t[A], &t[A_SCALES], left) * scaled_value(&t[B], &t[B_SCALES], right);
        real += term;
        size += fabsl(term);
    }
    if (!is_float(type))
        return (get(result, place) - whole) << (64 - info_of(type)->bits) == 0;
    real += value_of(type, get(&t[BIAS], place)) - value_of(type, get(&t[Y], place));
    return fabsl(value_of(type, get(result, place)) - real) <=
           ldexpl((long double)(depth + 2) * size, -1 - info_of(type)->mantissa_bits);
}

static void check_product(Runner kernel, Types types, Case c) {
    Tensor t[TENSORS] = {0}, result;
    int64_t batch[6], place[RANK];
    for (int i = 0; i < 6; i++)
        batch[i] = c.a_batch[i] > c.b_batch[i] ? c.a_batch[i] : c.b_batch[i];
    t[A] = matrices(types.a, c.m, c.k, c.a_batch, c.a);
    t[B] = types.transposed ? matrices(types.b, c.n, c.k, c.b_batch, c.b)
                            : matrices(types.b, c.k, c.n, c.b_batch, c.b);
    if (types.a_scales)
        t[A_SCALES] = make_scales(&t[A], types.a_scales, c.y);
    if (types.b_scales)
        t[B_SCALES] = make_scales(&t[B], types.b_scales, c.y);
    t[BIAS] = (Tensor){result_of(types), 1, {c.n}};
    make_tensor(&t[BIAS], c.b);
    t[Y] = matrices(result_of(types), c.m, c.n, batch, c.y);
    launch(kernel, t, TENSORS, &result);
    for (int64_t i = 0; i < count_of(&result); i++) {
        place_of(&result, i, place);
        if (!is_right(t, &result, place, types))
            fail_msg("%s on %s, M N K = %d %d %d, layouts %d %d %d: element %d is wrong",
                     product_text(types), mslgen_describe_device(kernel.device)->name, (int)c.m,
                     (int)c.n, (int)c.k, c.a, c.b, c.y, (int)i);
        mslgen_set_element(result.type, result.data, index_of(&result, place),
                           (mslgen_value){get(&t[Y], place)});
    }
    assert_int_equal(memcmp(result.data, t[Y].data, result.bytes), 0); // the gaps are untouched
    free(result.data);
    for (int i = 0; i < TENSORS; i++)
        free(t[i].data);
}

#define check_products(device, types, cases) check_cases(device, types, cases, COUNT(cases))

static void check_cases(const char *device, Types types, const Case *cases, size_t count) {
    Runner kernel = compile(device, product_text(types));
    for (size_t i = 0; i < count; i++)
        check_product(kernel, types, cases[i]);
    release(kernel);
}

static const Case layouts[] = {
    {1, 9, 70, PADDED, PADDED},
    {1, 70, 19, PADDED, TURNED},
    {1, 3, 2100, PADDED, PADDED},
    {1, 2100, 3, PADDED, TURNED},
    {7, 35, 41, PADDED, PADDED, ODD},
    {8, 35, 41, PADDED, TURNED, TURNED},
    {2, 5, 33, ODD, ODD},
    {9, 10, 35, ODD, ODD, ODD},
    {20, 11, 17, TURNED, PADDED},
    {20, 11, 17, TURNED, TURNED, TURNED},
    {40, 1, 24, DENSE, DENSE},
    {40, 8, 24, TURNED, DENSE, ODD},
    {0, 3, 4},
    {3, 0, 4},
    {3, 4, 0},
    {9, 9, 0},
    {1, 1, 1},
    {1, 5, 8, .a_batch = {3}},
    {1, 9, 8, .a_batch = {3, 4}, .y = ODD},
    {3, 5, 8, .a_batch = {1, 2}, .b_batch = {3}},
    {1, 5, 8, .a_batch = {2, 1}, .b_batch = {1, 3}},
    {9, 2, 3, PADDED, ODD, .a_batch = {2}, .b_batch = {2}},
    {2, 2, 2, .a_batch = {2, 1, 2, 1, 2, 1}, .b_batch = {1, 2, 1, 2, 1, 2}},
};

static void cpu_is_right_for_every_type_and_layout(void **state) {
    (void)state;
    for (mslgen_type type = MSLGEN_I8; info_of(type); type++)
        for (int transposed = 0; transposed < 2 && type != MSLGEN_F8E8M0; transposed++)
            check_products("cpu", ((Types){type, type, .transposed = transposed}), layouts);
}

static void any_strides_and_batches_are_right(void **state) {
    (void)state;
    check_products(simulators[0], ((Types){MSLGEN_BF16, MSLGEN_BF16, .transposed = true}), layouts);
    check_products(simulators[2], ((Types){MSLGEN_F32, MSLGEN_F32}), layouts);
}

static bool has_run(Runner kernel, int entry) {
    return kernel.program->entries[plan_matmul_place(&kernel.program->instance->plan, entry)];
}

// The planner keeps large tiles for products that are too large to simulate, so here it is told
// that the other sizes are slow.
static void check_tiles(const char *device, Types types, int size, const Case *cases,
                        size_t count) {
    Runner kernel = compile(device, product_text(types));
    uint32_t *tiles = (uint32_t *)kernel.program->instance->plan.tuning + plan_matmul_tiles;
    for (int other = 0; other < TILE_SHAPES; other++)
        if (other != size)
            tiles[other * plan_matmul_facts + plan_matmul_pace] = UINT32_MAX;
    for (size_t i = 0; i < count; i++)
        check_product(kernel, types, cases[i]);
    int entry = plan_matmul_tiled + 3 * size;
    assert_true(has_run(kernel, entry) || has_run(kernel, entry + 1));
    release(kernel);
}

// The largest tiles are 64 or 128 on a side and 8 to 32 deep. Each three cases take one entry.
static void sizes_around_the_tiles_edges_are_right(void **state) {
    (void)state;
    static const Case cases[] = {
        {63, 65, 15, PADDED, PADDED},   {129, 127, 9, PADDED, PADDED},
        {128, 128, 32, DENSE, DENSE},   {65, 63, 17, PADDED, TURNED},
        {128, 136, 40, PADDED, TURNED}, {2100, 9, 1, PADDED, TURNED},
        {127, 129, 7, TURNED, TURNED},  {64, 64, 16, TURNED, TURNED},
        {72, 128, 33, TURNED, TURNED},
    };
    const Types bf16 = {MSLGEN_BF16, MSLGEN_BF16, .transposed = true};
    const Types i8 = {MSLGEN_I8, MSLGEN_I8, .transposed = true};
    check_tiles(simulators[0], bf16, 0, cases, 9);
    check_tiles(simulators[0], bf16, 1, cases, 3);
    check_tiles(simulators[1], (Types){MSLGEN_I64, MSLGEN_I64, .transposed = true}, 0, cases, 6);
    check_tiles(simulators[2], bf16, 0, cases + 3, 3);
    check_tiles(simulators[2], (Types){MSLGEN_F16, MSLGEN_F16, .transposed = true}, 1, cases, 3);
    check_tiles("sim:hip:gfx90a", i8, 1, cases + 3, 2);
    // Here each thread decodes a whole block.
    check_tiles(simulators[0], (Types){MSLGEN_F16, MSLGEN_F4E2M1, 0, MSLGEN_F8E4M3, true}, 1,
                &(Case){17, 70, 80}, 1);
}

// Only that entry, and gather, are left to the planner.
static void check_tile_alone(Runner kernel, Types types, int entry) {
    plan_kernel *plan = (plan_kernel *)&kernel.program->instance->plan;
    const char *absent[plan_most_entries] = {0};
    for (int other = 0; other < plan_matmul_gather; other++)
        if (other != entry && plan_matmul_has(plan, other, false))
            absent[plan_matmul_place(plan, other)] = "absent";
    int size = (entry - plan_matmul_tiled) / 3, turned = (entry - plan_matmul_tiled) % 3;
    const uint32_t *tile = &plan->tuning[plan_matmul_tiles + size * plan_matmul_facts];
    Layout a = turned == 2 ? TURNED : PADDED, b = turned ? TURNED : PADDED;
    plan->absent = absent;
    check_product(kernel, types,
                  (Case){tile[plan_matmul_tall] + 9, tile[plan_matmul_wide] + 5, 96, a, b});
    check_product(kernel, types, (Case){16, 32, 4000, a, b});
    check_product(kernel, types, (Case){11, 13, 352, ODD, ODD, ODD, .a_batch = {2}});
    plan->absent = NULL;
    assert_true(has_run(kernel, entry));
}

// No simulator has CUDA's matrix units.
static void every_tile_is_right(void **state) {
    static const Types rows[] = {
        {MSLGEN_BF16, MSLGEN_BF16, .transposed = true},
        {MSLGEN_F16, MSLGEN_F16, .transposed = true},
        {MSLGEN_F8E4M3, MSLGEN_F8E4M3, .transposed = true},
        {MSLGEN_I8, MSLGEN_I8, .transposed = true},
        {MSLGEN_U8, MSLGEN_U8, .transposed = true},
        {MSLGEN_F32, MSLGEN_F32, .transposed = true},
        {MSLGEN_F64, MSLGEN_F64, .transposed = true},
        {MSLGEN_BF16, MSLGEN_F4E2M1, 0, MSLGEN_F8E8M0, true},
        {MSLGEN_F16, MSLGEN_F4E2M1, 0, MSLGEN_F8E4M3, true},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        Runner kernel = compile(*state, product_text(rows[i]));
        for (int entry = plan_matmul_tiled; entry < plan_matmul_tiny; entry++)
            if (plan_matmul_has(&kernel.program->instance->plan, entry, false))
                check_tile_alone(kernel, rows[i], entry);
        release(kernel);
    }
}

static void check_entry(const char *device, Types types, int entry, const Case *cases,
                        size_t count) {
    for (size_t i = 0; i < count; i++) {
        Runner kernel = compile(device, product_text(types));
        check_product(kernel, types, cases[i]);
        assert_true(has_run(kernel, entry));
        release(kernel);
    }
}

// `y` is an inout, so a part that ran the epilogue too would show.
static void groups_share_a_long_sum(void **state) {
    (void)state;
    static const Case cases[] = {
        {9, 11, 2500, PADDED, PADDED, ODD},
        {10, 35, 1031, ODD, ODD, .a_batch = {2}, .b_batch = {2}},
        {2, 3, 20000, PADDED, PADDED},
    };
    static const Case blocks = {9, 10, 1056};
    check_entry(simulators[0], (Types){MSLGEN_BF16, MSLGEN_BF16, .transposed = true},
                plan_matmul_gather, cases, COUNT(cases));
    check_entry(simulators[0], (Types){MSLGEN_BF16, MSLGEN_F4E2M1, 0, MSLGEN_F8E8M0, true},
                plan_matmul_gather, &blocks, 1);
}

static void many_small_matrices_are_right(void **state) {
    (void)state;
    static const Case cases[] = {
        {4, 8, 8, .a_batch = {200}, .b_batch = {200}},
        {5, 6, 9, PADDED, TURNED, TURNED, .a_batch = {2, 100}, .b_batch = {1, 100}},
        {9, 3, 5, TURNED, ODD, ODD, .a_batch = {200}, .b_batch = {200}},
    };
    check_entry(simulators[0], (Types){MSLGEN_BF16, MSLGEN_BF16, .transposed = true},
                plan_matmul_tiny, cases, COUNT(cases));
}

// A run that is computed is shorter than one access to a tile of bytes.
static void a_matrix_unit_takes_computed_bytes(void **state) {
    (void)state;
    const Types types = {MSLGEN_I8, MSLGEN_I8, .transposed = true};
    Runner kernel = compile(simulators[2], "kernel test(a: i8, b: i8, bias: i32, inout y: i32) {\n"
                                           "    y = matmul_t(a, b ^ none(b)) + bias - y\n}\n"
                                           "fn none(b) = b & ~b");
    check_product(kernel, types, (Case){10, 12, 80, PADDED, PADDED});
    release(kernel);
}

// Each type gets a tiled entry on one simulator and a skinny one on another.
static void every_type_is_right_on_the_simulators(void **state) {
    (void)state;
    static const Case tiled = {10, 12, 40, PADDED, PADDED};
    static const Case skinny[] = {{1, 20, 70, PADDED, PADDED}, {1, 20, 70, PADDED, TURNED}};
    for (mslgen_type type = MSLGEN_I8; info_of(type); type++) {
        Types types = {type, type, .transposed = true};
        if (type == MSLGEN_F8E8M0)
            continue;
        check_cases(simulators[type == MSLGEN_F64 ? 2 : type % 3], types, &tiled, 1);
        check_cases(simulators[type == MSLGEN_F64 ? 2 : (type + 1) % 3], types, &skinny[type % 2],
                    1);
    }
}

static void scaled_operands_are_right(void **state) {
    (void)state;
    static const Types pairs[] = {
        {MSLGEN_BF16, MSLGEN_F4E2M1, 0, MSLGEN_F8E8M0, true},
        {MSLGEN_F4E2M1, MSLGEN_F32, MSLGEN_F8E4M3, 0, true},
        {MSLGEN_F16, MSLGEN_F4E2M1, 0, MSLGEN_F8E4M3, true},
        {MSLGEN_F6E3M2, MSLGEN_F8E4M3, MSLGEN_F8E8M0, MSLGEN_F8E4M3, true},
    };
    static const Case cases[] = {
        {1, 13, 1088},
        {1, 5, 64, ODD, ODD, ODD},
        {3, 6, 96, .y = TURNED, .a_batch = {2}, .b_batch = {2}},
        {12, 9, 96, .a_batch = {2}},
        {12, 9, 64, TURNED, ODD, ODD},
        {9, 9, 0},
    };
    for (size_t i = 0; i < COUNT(pairs); i++) {
        check_products("cpu", pairs[i], cases);
        check_products(simulators[i % 3], pairs[i], cases);
    }
}

// ---- Portable math ------------------------------------------------------------------------------

// The order that docs/matmul.md states: one fma for each term, from the first, and then + 0.
static void check_order(Runner kernel, Types types, Case c, double size) {
    Tensor t[4] = {matrices(types.a, c.m, c.k, c.a_batch, c.a),
                   matrices(types.b, c.n, c.k, c.a_batch, c.b),
                   {0},
                   matrices(result_of(types), c.m, c.n, c.a_batch, c.y)},
           result;
    int64_t place[RANK], left[RANK], right[RANK];
    if (types.b_scales)
        t[2] = make_scales(&t[1], types.b_scales, DENSE);
    for (int side = 0; side < 2 && size; side++)
        for (int64_t i = 0; i < count_of(&t[side]); i++) {
            place_of(&t[side], i, place);
            mslgen_set_element(t[side].type, t[side].data, index_of(&t[side], place),
                               (mslgen_value){bits_of(t[side].type, side ? size : -size)});
        }
    launch(kernel, t, 4, &result);
    for (int64_t i = 0; i < count_of(&result); i++) {
        place_of(&result, i, left);
        place_of(&result, i, right);
        place_of(&result, i, place);
        right[1] = place[0];
        double sum = 0;
        for (int64_t k = 0; k < c.k; k++) {
            left[0] = right[0] = k;
            double a = (double)value_of(types.a, get(&t[0], left));
            double b = (double)scaled_value(&t[1], &t[2], right);
            sum = result.type == MSLGEN_F64 ? fma(a, b, sum) : fmaf((float)a, (float)b, (float)sum);
        }
        if (get(&result, place) != bits_of(result.type, sum == 0 ? 0 : sum))
            fail_msg("%s by %s on %s, M N K = %d %d %d: element %d has other bits",
                     info_of(types.a)->name, info_of(types.b)->name,
                     mslgen_describe_device(kernel.device)->name, (int)c.m, (int)c.n, (int)c.k,
                     (int)i);
    }
    free(result.data);
    for (int i = 0; i < 4; i++)
        free(t[i].data);
}

static void portable_products_add_in_one_order(void **state) {
    (void)state;
    static const Case cases[] = {
        {1, 9, 96, PADDED, PADDED},          {11, 10, 96, PADDED, PADDED, .a_batch = {2}},
        {3, 9, 96, ODD, ODD, ODD},           {1, 9, 75, PADDED, TURNED},
        {10, 9, 75, TURNED, TURNED, TURNED}, {2, 3, 4200, PADDED, PADDED},
    };
    static const struct {
        int simulator;
        Types types;
        size_t cases;
        const char *text;
    } rows[] = {
        {0,
         {MSLGEN_F32, MSLGEN_F32},
         6,
         "kernel k(a: f32, b: f32) -> (y: f32) { y = matmul_t(a, b) }"},
        {2,
         {MSLGEN_F64, MSLGEN_F64},
         2,
         "kernel k(a: f64, b: f64) -> (y: f64) { y = matmul_t(a, b) }"},
        {2,
         {MSLGEN_BF16, MSLGEN_F4E2M1, 0, MSLGEN_F8E8M0},
         3,
         "kernel k(a: bf16, b: f4e2m1, s: f8e8m0) -> (y: f32) { y = matmul_t(a, scaled(b, s)) }"},
        {1,
         {MSLGEN_F32, MSLGEN_F16},
         3,
         "kernel k(a: f32[..., m, c], b: f16[..., n, c]) -> (y: f32[..., m, n]) {\n"
         "    y = sum(a * (f32(b) * 2 * 0.5), c)\n}"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        Runner kernel = compile_as(MSLGEN_PORTABLE, simulators[rows[i].simulator], rows[i].text);
        for (size_t j = 0; j < rows[i].cases; j++)
            check_order(kernel, rows[i].types, cases[j], 0);
        // Each term underflows to -0, and K leaves a tile no room for padding.
        if (rows[i].types.a == MSLGEN_F64)
            check_order(kernel, rows[i].types, cases[1], 0x1p-600);
        release(kernel);
    }
    expect_script(0, "=",
                  "set -e; mslgen emit -e 'y = matmul(a, b)' --type f16 --math portable --target "
                  "cuda -o k.cu\n"
                  "! grep mma.sync k.cu");
}

// ---- scaled, element by element -----------------------------------------------------------------

static void check_dequantised(Runner kernel, Tensor shape, Layout layout) {
    Tensor t[5] = {shape, {0}, shape, {0}, shape}, result;
    t[0].type = MSLGEN_F4E2M1;
    t[2].type = MSLGEN_F6E2M3;
    t[2].rank = 1;
    t[4].type = MSLGEN_F32;
    for (int i = 0; i < 5; i += 2)
        make_tensor(&t[i], i == 4 ? DENSE : layout);
    t[1] = make_scales(&t[0], MSLGEN_F8E8M0, layout);
    t[3] = make_scales(&t[2], MSLGEN_F8E4M3, layout);
    launch(kernel, t, 5, &result);
    for (int64_t i = 0, place[RANK]; i < count_of(&result); i++) {
        place_of(&result, i, place);
        float want = (float)(scaled_value(&t[0], &t[1], place) - scaled_value(&t[2], &t[3], place));
        assert_true(value_of(MSLGEN_F32, get(&result, place)) == want);
    }
    free(result.data);
    for (int i = 0; i < 5; i++)
        free(t[i].data);
}

static void scaled_dequantises_in_any_layout(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        Runner kernel = compile(i ? simulators[1] : "cpu",
                                "kernel test(a: f4e2m1, sa: f8e8m0, b: f6e2m3, sb: f8e4m3) -> "
                                "(y: f32) { y = scaled(a, sa) - scaled(b, sb) }");
        for (Layout layout = DENSE; layout <= ODD; layout++) {
            check_dequantised(kernel, (Tensor){0, 1, {32}}, layout);
            check_dequantised(kernel, (Tensor){0, 3, {96, 5, 2}}, layout);
            check_dequantised(kernel, (Tensor){0, 2, {64, 0}}, layout);
        }
        check_dequantised(kernel, (Tensor){0, 8, {64, 2, 2, 2, 2, 2, 3, 2}}, ODD);
        release(kernel);
    }
}

// ---- Emitted source -----------------------------------------------------------------------------

static mslgen_source *emit(const char *target, const char *entries, const char *text) {
    mslgen_module *module = mslgen_parse(text, NULL, &error);
    mslgen_source *source =
        mslgen_emit(module, &(mslgen_emit_options){target, .entries = entries}, &error);
    assert_ok(error);
    mslgen_module_free(module);
    return source;
}

static void each_target_uses_the_unit_that_it_has(void **state) {
    (void)state;
    static const struct {
        const char *target, *present, *absent;
        Types types;
    } rows[] = {
        {"cuda:sm_80", "f32.bf16.bf16.f32", "tf32", {MSLGEN_BF16, MSLGEN_BF16}},
        {"cuda:sm_80", "cp.async", "mma.sync", {MSLGEN_F32, MSLGEN_F32}},
        {"cuda:sm_80", "s32.u8.u8.s32", "tf32", {MSLGEN_U8, MSLGEN_U8}},
        {"cuda:sm_80", "f16.f16", "bf16.bf16", {MSLGEN_F16, MSLGEN_F4E2M1, 0, MSLGEN_F8E4M3, true}},
        {"cuda:sm_80", "fmaf", "mma.sync", {MSLGEN_F16, MSLGEN_F4E2M1, 0, MSLGEN_F8E8M0, true}},
        {"cuda:sm_80", "m8n8k4.row.col.f64", "wgmma", {MSLGEN_F64, MSLGEN_F64}},
        {"cuda:sm_90a", "wgmma", "ldmatrix", {MSLGEN_F16, MSLGEN_F16}},
        {"cuda:sm_90a", "m64n256k32.s32.s8.s8", "ldmatrix", {MSLGEN_I8, MSLGEN_I8}},
        {"cuda:sm_120", "mma.sync", "wgmma", {MSLGEN_F16, MSLGEN_F16}},
        {"hip:gfx942", "mfma_f32_16x16x16bf16", "16x16x4", {MSLGEN_BF16, MSLGEN_BF16}},
        {"hip:gfx90a", "mfma_f32_16x16x4f32", "16x16x16", {MSLGEN_F16, MSLGEN_F16}},
        {"hip:gfx1100", "fma", "mfma", {MSLGEN_F16, MSLGEN_F16}},
        {"cuda:sm_75", "m16n8k8", "cp.async", {MSLGEN_F16, MSLGEN_F16}},
        {"cuda:sm_75", "fmaf", "mma.sync", {MSLGEN_BF16, MSLGEN_BF16}},
        {"metal:apple7", "simdgroup_load", "thread_elements", {MSLGEN_F16, MSLGEN_F16}},
        {"metal:apple7", "lhs * rhs + sum", "simdgroup", {MSLGEN_I32, MSLGEN_I32}},
        {"metal:mac2", "fma(", "simd", {MSLGEN_F16, MSLGEN_F16}},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        mslgen_source *source = emit(rows[i].target, NULL, product_text(rows[i].types));
        assert_contains(mslgen_describe_source(source)->text, rows[i].present);
        assert_lacks(mslgen_describe_source(source)->text, rows[i].absent);
        mslgen_source_free(source);
    }
}

// The helpers of all types and units meet in one file.
static void every_type_passes_the_check_in_one_source(void **state) {
    (void)state;
    write_string(
        "all.kern",
        "kernel plain<T: f32 | f16 | bf16 | int | f8e5m2 | f6e2m3 | f4e2m1>(a: T, b: T) -> "
        "(y: f32) { y = f32(matmul(a, b)) }\n"
        "kernel blocks<T: f32 | f16 | bf16, S: f8e8m0 | f8e4m3>(a: T, b: f4e2m1, s: S) -> "
        "(y: f32) { y = matmul_t(a, scaled(b, s)) }\n");
    expect_script(0, "=",
                  "set -e; for target in metal cuda; do\n"
                  "mslgen emit all.kern --target $target --check -o all.txt; done");
}

// The examples, in bf16 and MXFP4, go through these compilers in test_toolchains.c.
static void the_vendors_compile_the_other_units(void **state) {
    (void)state;
    static const struct {
        const char *target, *entries;
        mslgen_type type;
    } rows[] = {
        {"cuda:sm_75", "rows_turned,small_both_turned", MSLGEN_F16},
        {"cuda:sm_80", "medium_turned,gather", MSLGEN_F64},
        {"cuda:sm_90a", "tiled_turned", MSLGEN_F64},
        {"cuda:sm_90a", "small_both_turned", MSLGEN_F16},
        {"cuda:sm_90a", "least", MSLGEN_U8},
        {"cuda:sm_120", "row,tiled,tiny", MSLGEN_I8},
        {"hip:gfx942", "row,small_turned", MSLGEN_F64},
        {"hip:gfx942", "small", MSLGEN_F16},
        {"hip:gfx942", "small", MSLGEN_I8},
        {"hip:gfx90a", "small", MSLGEN_I8},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        require_compiler(rows[i].target);
        mslgen_source *source = emit(rows[i].target, rows[i].entries,
                                     product_text((Types){rows[i].type, rows[i].type}));
        assert_compiles(rows[i].target, mslgen_describe_source(source)->text);
        mslgen_source_free(source);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpu_is_right_for_every_type_and_layout),
        cmocka_unit_test(any_strides_and_batches_are_right),
        cmocka_unit_test(sizes_around_the_tiles_edges_are_right),
        test_with(every_tile_is_right, "cuda"),
        cmocka_unit_test(groups_share_a_long_sum),
        cmocka_unit_test(many_small_matrices_are_right),
        cmocka_unit_test(a_matrix_unit_takes_computed_bytes),
        cmocka_unit_test(every_type_is_right_on_the_simulators),
        cmocka_unit_test(scaled_operands_are_right),
        command_test(portable_products_add_in_one_order),
        cmocka_unit_test(scaled_dequantises_in_any_layout),
        cmocka_unit_test(each_target_uses_the_unit_that_it_has),
        command_test(every_type_passes_the_check_in_one_source),
        cmocka_unit_test(the_vendors_compile_the_other_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
