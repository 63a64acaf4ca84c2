// The elementwise schedule over every kind of view, against index arithmetic done here.
#include "tests/support/exact.h"

#include "codegen/schedules/map/plan.h"
#include "verify/sim/sim.h"

#include <stdlib.h>

enum { ROOM = 1 << 15 };

typedef struct View {
    int64_t strides[4], offset;
} View;

typedef struct Layout {
    int entry, rank;
    int64_t shape[4];
    View a, b, y;
} Layout;

// clang-format off
static const Layout layouts[] = {
    {plan_map_flat,    0, {0},           {{0}},                {{0}},                  {{0}}},
    {plan_map_flat,    1, {4099},        {{1}},                {{1}},                  {{1}, 48}},
    {plan_map_packs,   1, {4112},        {{1}},                {{1}, 16},              {{1}}},
    {plan_map_flat,    2, {37, 21},      {{1, 37}},            {{1, 37}},              {{1, 37}}},
    {plan_map_strided, 1, {1001},        {{1}, 1},             {{1}, 7},               {{1}, 3}},
    {plan_map_strided, 1, {1001},        {{-1}, 1000},         {{3}},                  {{-2}, 2001}},
    {plan_map_aligned, 2, {33, 64},      {{-80, 1}, 2560},     {{0, 1}},               {{64, 1}}},
    {plan_map_broadcast, 3, {16, 3, 19}, {{57, 19, 1}},        {{0, -1, 0}, 3},        {{57, 19, 1}}},
    {plan_map_strided, 2, {33, 64},      {{65, 1}},            {{0, 1}},               {{64, 1}}},
    {plan_map_strided, 2, {101, 3},      {{3, 1}},             {{0, 1}},               {{3, 1}}},
    {plan_map_strided, 3, {3, 5, 57},    {{285, 57, 1}},       {{0, 1, 0}},            {{285, 57, 1}}},
    {plan_map_strided, 3, {4, 3, 19},    {{100, 20, 1}, 1},    {{0, 0, 0}, 5},         {{90, 25, 1}, 2}},
    {plan_map_strided, 4, {3, 2, 3, 2},  {{1, 3, 6, 18}},      {{0, 7, -2, 0}, 4},     {{12, 6, 2, 1}}},
    {plan_map_strided, 4, {9, 2, 3, 17}, {{17, 153, 306, 1}},  {{0, 17, 0, -1}, 16},   {{102, 51, 17, 1}}},
    {plan_map_strided, 2, {70, 9},       {{1, 70}},            {{0, 1}},               {{9, 1}}},
    {plan_map_strided, 3, {5, 21, 16},   {{336, 1, 21}},       {{0, 0, 1}},            {{336, 16, 1}}},
    {plan_map_tiled,   2, {64, 128},     {{128, 1}},           {{1, 64}},              {{128, 1}}},
    {plan_map_tiled,   2, {40, 264},     {{1, 40}},            {{264, 1}},             {{264, 1}}},
    {plan_map_tiled,   3, {17, 7, 8},     {{8, 136, 1}},       {{0, 8, 1}},            {{56, 8, 1}}},
    {plan_map_tiled,   2, {37, 280},     {{1, 37}, 3},         {{280, 1}},             {{280, 1}}},
    {plan_map_tiled,   2, {65, 131},     {{1, 65}, 1},         {{0, 1}},               {{131, 1}, 3}},
    {plan_map_tiled,   2, {33, 301},     {{1, -33}, 9900},     {{1, 35}},              {{303, 1}, 5}},
    {plan_map_tiled,   3, {21, 13, 11},  {{11, 231, 1}},       {{1, 0, 0}},            {{143, 11, 1}}},
    {plan_map_tiled,   3, {50, 3, 3},    {{9, 1, 3}},          {{0, 0, 1}},            {{9, 3, 1}}},
    {plan_map_tiled,   4, {2, 17, 3, 70}, {{17, 1, 34, 102}},  {{0, 1, 0, -17}, 1173}, {{3570, 210, 70, 1}}},
    {plan_map_tiled,   4, {5, 24, 3, 40},     {{24, 1, 120, 360}}, {{0, 120, 40, 1}},  {{2880, 120, 40, 1}}},
    {plan_map_tiled,   4, {7, 8, 9, 11},  {{792, 99, 1, 9}},   {{1, 7, 56, 504}},      {{792, 99, 11, 1}}},
    {plan_map_tiled,   3, {24, 16, 9},    {{1, 24, 384}},      {{256, 16, 1}},         {{144, 9, 1}}},
};
// clang-format on

enum { LAYOUTS = sizeof layouts / sizeof *layouts };

static int64_t index_of(const Layout *layout, const View *view, int64_t element) {
    int64_t index = view->offset;
    for (int axis = layout->rank - 1; axis >= 0; element /= layout->shape[axis--])
        index += element % layout->shape[axis] * view->strides[axis];
    return index;
}

static mslgen_program *compile(mslgen_device *device, const char *body, mslgen_type type,
                               mslgen_error **error) {
    mslgen_module *module = mslgen_parse(body, &(mslgen_parse_options){.body = true}, error);
    mslgen_program *program = mslgen_compile(
        device, module, &(mslgen_compile_options){{NULL, &(mslgen_binding){.type = type}, 1}},
        error);
    mslgen_module_free(module);
    return program;
}

// `y` is an inout, so a place that is visited twice shows, as does one that is missed.
static void run_layouts(mslgen_device *device, mslgen_type type) {
    static uint64_t data[3][ROOM], expected[ROOM], got[ROOM];
    size_t size = (size_t)ROOM * (size_t)mslgen_describe_type(type)->bits / 8;
    uint64_t seed = 1;
    for (size_t i = 0; i < 3 * (size_t)ROOM; i++)
        data[i / ROOM][i % ROOM] = next_random(&seed);
    mslgen_error *error = NULL;
    mslgen_program *program = compile(device, "y = a + 3 * b + y", type, &error);
    for (const Layout *layout = layouts; layout < layouts + LAYOUTS; layout++) {
        const View *views[] = {&layout->a, &layout->b, &layout->y};
        mslgen_arg args[3];
        for (int i = 0; i < 3; i++)
            args[i] = (mslgen_arg){type,
                                   mslgen_buffer_new(device, size, data[i], &error),
                                   layout->rank,
                                   layout->shape,
                                   views[i]->strides,
                                   views[i]->offset};
        mslgen_launch(program, args, 3, NULL, &error);
        mslgen_buffer_read(args[2].buffer, 0, got, size, &error);
        assert_ok(error);

        int64_t count = 1;
        for (int axis = 0; axis < layout->rank; axis++)
            count *= layout->shape[axis];
        memcpy(expected, data[2], size);
        for (int64_t element = 0; element < count; element++) {
            uint64_t values[3];
            for (int i = 0; i < 3; i++)
                values[i] =
                    mslgen_get_element(type, data[i], (size_t)index_of(layout, views[i], element))
                        .bits;
            mslgen_set_element(type, expected, (size_t)index_of(layout, views[2], element),
                               (mslgen_value){values[0] + 3 * values[1] + values[2]});
        }
        if (memcmp(got, expected, size) != 0)
            fail_msg("layout %d is wrong in %s", (int)(layout - layouts),
                     mslgen_describe_type(type)->name);
        for (int i = 0; i < 3; i++)
            mslgen_buffer_free(args[i].buffer);
    }
    mslgen_program_free(program);
}

static void every_layout_runs(void **state) {
    mslgen_device *device = open_or_skip(*state);
    run_layouts(device, MSLGEN_U16);
    if (!strstr(*state, "mac2"))
        run_layouts(device, strstr(*state, "hip") ? MSLGEN_U64 : MSLGEN_U8);
    mslgen_device_close(device);
}

// The layouts above have an inout last, which never has one value for a row.
static void a_value_for_each_row_is_applied(void **state) {
    enum { ROWS = 48, COLUMNS = 19 };
    uint16_t x[ROWS][COLUMNS], s[ROWS], y[ROWS][COLUMNS];
    uint64_t seed = 4;
    for (int i = 0; i < ROWS * COLUMNS; i++)
        x[i / COLUMNS][i % COLUMNS] = s[i % ROWS] = (uint16_t)next_random(&seed);
    mslgen_device *device = open_or_skip(*state);
    mslgen_error *error = NULL;
    const int64_t shape[] = {ROWS, COLUMNS}, tall[] = {ROWS, 1};
    mslgen_arg args[] = {
        {MSLGEN_U16, mslgen_buffer_new(device, sizeof x, x, &error), 2, shape},
        {MSLGEN_U16, mslgen_buffer_new(device, sizeof s, s, &error), 2, tall},
        {MSLGEN_U16, mslgen_buffer_new(device, sizeof y, NULL, &error), 2, shape},
    };
    mslgen_program *program = compile(device, "y = x - s", MSLGEN_U16, &error);
    mslgen_launch(program, args, 3, NULL, &error);
    mslgen_buffer_read(args[2].buffer, 0, y, sizeof y, &error);
    assert_ok(error);
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            assert_int_equal(y[row][column], (uint16_t)(x[row][column] - s[row]));
    for (int i = 0; i < 3; i++)
        mslgen_buffer_free(args[i].buffer);
    mslgen_program_free(program);
    mslgen_device_close(device);
}

// Kernels of one and two inputs have more runs than the one above. The transpose takes two bands of
// tiles, of which the second is not full.
static void longer_shares_match_the_reference(void **state) {
    enum { MOST = 1 << 20 };
    static const struct {
        const char *body;
        int inputs;
        int64_t shape[2], strides[3][2];
    } cases[] = {
        {"y = a - b", 2, {203, 13}, {{1, 0}, {0, 1}, {13, 1}}},
        {"y = a - b", 2, {7, 24}, {{1, 0}, {0, 1}, {24, 1}}},
        {"y = a", 1, {71, 299}, {{1, 71}, {299, 1}}},
        {"y = a", 1, {8, 94500}, {{1, 9}, {94501, 1}}},
    };
    static uint32_t data[MOST], results[2][MOST];
    for (uint32_t i = 0; i < MOST; i++)
        data[i] = i * 2654435761u;
    mslgen_device *devices[] = {open_or_skip(*state), open_or_skip("cpu")};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int last = cases[i].inputs;
        size_t size = 4 * (size_t)((cases[i].shape[0] + 1) * (cases[i].shape[1] + 1));
        for (int d = 0; d < 2; d++) {
            mslgen_error *error = NULL;
            mslgen_program *program = compile(devices[d], cases[i].body, MSLGEN_U32, &error);
            mslgen_arg args[3];
            for (int t = 0; t <= last; t++)
                args[t] =
                    (mslgen_arg){MSLGEN_U32, mslgen_buffer_new(devices[d], size, data + t, &error),
                                 2, cases[i].shape, cases[i].strides[t]};
            mslgen_launch(program, args, (size_t)last + 1, NULL, &error);
            mslgen_buffer_read(args[last].buffer, 0, results[d], size, &error);
            assert_ok(error);
            for (int t = 0; t <= last; t++)
                mslgen_buffer_free(args[t].buffer);
            mslgen_program_free(program);
        }
        if (memcmp(results[0], results[1], size) != 0)
            fail_msg("case %zu is wrong", i);
    }
    for (int d = 0; d < 2; d++)
        mslgen_device_close(devices[d]);
}

static const plan_tensor three_shorts[] = {{16, 1, 0}, {16, 1, 0}, {16, 1, 1}};
static const plan_kernel metal_like = {3, three_shorts, false, 0, {8, 256, 2, 256, 8, 2, 384}};

static void plan(const Layout *layout, mslgen_dispatch *dispatch) {
    static char buffers[3];
    const View *given[] = {&layout->a, &layout->b, &layout->y};
    mslgen_view views[3];
    for (int i = 0; i < 3; i++)
        views[i] = (mslgen_view){&buffers[i], layout->rank, layout->shape, given[i]->strides,
                                 given[i]->offset};
    memset(dispatch, 0, sizeof *dispatch);
    assert_true(plan_map(&metal_like, views, dispatch));
    assert_int_equal(dispatch->entry, layout->entry);
}

static void the_planner_picks_the_entry(void **state) {
    (void)state;
    const int64_t giga = 1 << 30;
    const Layout large[] = {
        {plan_map_flat, 1, {2 * giga - 17}, {{1}, 8 * giga}, {{1}}, {{1}}},
        {plan_map_strided, 1, {2}, {{4 * giga - 1}}, {{1}}, {{1}}},
        {plan_map_wide, 1, {2}, {{4 * giga}}, {{1}}, {{1}}},
        {plan_map_wide, 1, {40 * giga + 1}, {{1}}, {{0}}, {{1}}},
    };
    mslgen_dispatch dispatch;
    for (size_t i = 0; i < LAYOUTS; i++)
        plan(&layouts[i], &dispatch);
    for (size_t i = 0; i < sizeof large / sizeof *large; i++)
        plan(&large[i], &dispatch);
    uint64_t threads = (uint64_t)dispatch.groups[0] * dispatch.threads;
    assert_true(threads < (uint64_t)1 << 32);
    assert_true(threads * dispatch.groups[1] * 2 * 8 > 40 * (uint64_t)giga);
}

static void division_by_multiplying_is_exact(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 200000; i++) {
        size_t width = i % 2 ? 4 : 8;
        int bits = width == 4 ? 31 : 52;
        uint64_t size = (next_random(&seed) >> (64 - bits) >> next_random(&seed) % (unsigned)bits) +
                        (i % 3 == 0);
        uint64_t number = next_random(&seed) >> (64 - bits);
        size += !size;
        number -= i % 4 < 2 && number >= size ? number % size + i % 5 % 2 : 0;
        uint64_t high =
            (uint64_t)(__extension__(unsigned __int128) number * plan_magic(size, width) >>
                       8 * width);
        assert_int_equal((high + number) >> plan_shift(size), number / size);
    }
}

// The entry with 64-bit indices, on a layout that is small enough to simulate.
static void the_wide_entry_runs(void **state) {
    mslgen_device_close(open_or_skip(*state));
    enum { ROWS = 301, COLUMNS = 13, COUNT = ROWS * COLUMNS };
    mslgen_error *error = NULL;
    const char *target = (const char *)*state + strlen("sim:");
    mslgen_module *module = mslgen_parse("kernel k(x: u32) -> (y: u32) { y = x }", NULL, &error);
    mslgen_source *source = mslgen_emit(module, &(mslgen_emit_options){target}, &error);
    DeviceFacts facts;
    void *sim = sim_backend.open(target, &(mslgen_device_options){0}, &facts, &error);
    assert_ok(error);
    EntrySource text = {mslgen_describe_source(source)->text, "k_wide"};
    Binary binary;
    uint32_t most_threads;
    assert_true(sim_backend.compile(sim, text, &binary, &error));
    void *entry = sim_backend.load(sim, text, binary, &most_threads, &error);
    void *tensors[] = {sim_backend.allocate(sim, 4 * COUNT, &error),
                       sim_backend.allocate(sim, 4 * COUNT, &error)};
    assert_ok(error);
    uint32_t *x = tensors[0], *y = tensors[1];
    for (uint32_t i = 0; i < COUNT; i++)
        x[i] = i;

    plan_layout layout = {
        2, COUNT, {COLUMNS, ROWS}, {{-1, 1}, {COLUMNS, COLUMNS}}, {COLUMNS - 1, 0}};
    mslgen_dispatch dispatch = {0};
    plan_map_put(&(plan_kernel){2, three_shorts + 1, .tuning = {4, 256, 2}}, &layout, plan_map_wide,
                 &dispatch);
    Launch launch = {{2, 2, 1},          256, 2, tensors, (uint64_t[]){0, 0}, dispatch.block,
                     dispatch.block_size};
    sim_backend.launch(sim, entry, &launch, &error);
    assert_ok(error);
    for (uint32_t i = 0; i < COUNT; i++)
        assert_int_equal(y[i], i - i % COLUMNS + (COLUMNS - 1 - i % COLUMNS));

    for (int i = 0; i < 2; i++)
        sim_backend.release(sim, tensors[i], false);
    sim_backend.unload(sim, entry);
    sim_backend.close(sim);
    free(binary.bytes);
    mslgen_source_free(source);
    mslgen_module_free(module);
}

// Fills 2^32 + 2^20 bytes from a broadcast, updates them as one run, and reads each row's ends.
static void a_tensor_may_pass_32_bits(void **state) {
    enum { ROWS = 4097, COLUMNS = (1 << 20) + 3, EDGE = 64 };
    static uint8_t rows[ROWS], columns[COLUMNS], got[EDGE];
    uint64_t seed = 3;
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i] = rows[i % ROWS] = (uint8_t)next_random(&seed);
    mslgen_device *device = open_or_skip(*state);
    mslgen_error *error = NULL;
    const int64_t shape[] = {ROWS, COLUMNS}, tall[] = {ROWS, 1};
    mslgen_arg args[] = {
        {MSLGEN_U8, mslgen_buffer_new(device, ROWS, rows, &error), 2, tall},
        {MSLGEN_U8, mslgen_buffer_new(device, COLUMNS, columns, &error), 1, shape + 1},
        {MSLGEN_U8, mslgen_buffer_new(device, (size_t)ROWS * COLUMNS, NULL, &error), 2, shape},
    };
    mslgen_program *fill = compile(device, "y = a + b", MSLGEN_U8, &error);
    mslgen_program *update = compile(device, "y = y * 3 + 1", MSLGEN_U8, &error);
    mslgen_launch(fill, args, 3, NULL, &error);
    mslgen_launch(update, args + 2, 1, NULL, &error);
    for (size_t i = 0; i < 2 * (size_t)ROWS; i++) {
        size_t row = i / 2, first = i % 2 * (COLUMNS - EDGE);
        mslgen_buffer_read(args[2].buffer, row * COLUMNS + first, got, EDGE, &error);
        assert_ok(error);
        for (size_t at = 0; at < EDGE; at++)
            assert_int_equal(got[at], (uint8_t)((rows[row] + columns[first + at]) * 3 + 1));
    }
    for (int i = 0; i < 3; i++)
        mslgen_buffer_free(args[i].buffer);
    mslgen_program_free(fill);
    mslgen_program_free(update);
    mslgen_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_planner_picks_the_entry),
        cmocka_unit_test(division_by_multiplying_is_exact),
        test_with(every_layout_runs, "cpu"),
        test_with(every_layout_runs, "sim:metal:apple7"),
        test_with(every_layout_runs, "sim:metal:mac2"),
        test_with(every_layout_runs, "sim:hip:gfx942"),
        test_with(every_layout_runs, "cuda"),
        test_with(a_value_for_each_row_is_applied, "sim:metal:apple7"),
        test_with(a_value_for_each_row_is_applied, "cuda"),
        test_with(longer_shares_match_the_reference, "sim:metal:apple7"),
        test_with(longer_shares_match_the_reference, "cuda"),
        test_with(the_wide_entry_runs, "sim:metal:apple7"),
        test_with(the_wide_entry_runs, "sim:hip:gfx942"),
        test_with(a_tensor_may_pass_32_bits, "cuda"),
    };
    return cmocka_run_group_tests_name("layouts", tests, NULL, NULL);
}
