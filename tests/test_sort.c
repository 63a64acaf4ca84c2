// The sorts, on cpu and the simulators. The oracle here is a merge sort of plain numbers.
#include "tests/support/command.h"
#include "tests/support/vendor.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AXIS(n)                                                                                    \
    { MSLGEN_GIVEN_AXIS, n }
#define EVERY_WAY "a = sort(x); b = argsort(x); c = sort_desc(x); d = argsort_desc(x)"

enum { SHORT = 32, TILE = 256 * 17, MOST_ARGS = 6, UNTOUCHED = 0x5a };

static const char *const simulators[] = {"sim:metal:apple7", "sim:metal:mac2", "sim:hip:gfx942",
                                         "sim:hip:gfx1100"};
static mslgen_error *error;

// ---- Tensors ------------------------------------------------------------------------------------

typedef struct Case {
    int64_t shape[3];
    mslgen_launch_options options;
    int64_t strides[3]; // of the input; all zero for contiguous
} Case;

typedef struct Tensor {
    mslgen_arg arg;
    unsigned char *data;
    size_t size;
} Tensor;

// Half are from a few awkward patterns: both zeros, NaNs and infinities of both signs, extremes.
static uint64_t random_element(mslgen_type type) {
    const mslgen_type_info *info = mslgen_describe_type(type);
    uint64_t mask = type == MSLGEN_BOOL ? 1 : UINT64_MAX >> (64 - info->bits);
    uint64_t sign = mask - mask / 2, choice = random_bits() >> 20;
    uint64_t awkward[] = {0, 1, info->largest, info->largest + 1, info->largest + 2, sign - 1};
    return (choice & 1 ? random_bits() : awkward[choice / 4 % 6] ^ (choice & 2 ? sign : 0)) & mask;
}

static size_t count_of(const Case *c) { return (size_t)(c->shape[0] * c->shape[1] * c->shape[2]); }

static size_t index_in(const Tensor *tensor, size_t flat) {
    int64_t index = tensor->arg.offset, rest = (int64_t)flat;
    if (!tensor->arg.strides)
        return (size_t)(index + rest);
    for (int axis = 2; axis >= 0; rest /= tensor->arg.shape[axis--])
        index += rest % tensor->arg.shape[axis] * tensor->arg.strides[axis];
    return (size_t)index;
}

static uint64_t element(const Tensor *tensor, size_t flat) {
    return mslgen_get_element(tensor->arg.type, tensor->data, index_in(tensor, flat)).bits;
}

// It starts four elements into its buffer. What is read holds random elements.
static Tensor new_tensor(const mslgen_param *param, const Case *c, const int64_t *strides) {
    Tensor tensor = {{param->type, NULL, 3, c->shape, strides, 4}};
    size_t span = strides ? 1 : count_of(c);
    for (int axis = 0; strides && axis < 3; axis++) {
        int64_t reach = (c->shape[axis] - 1) * strides[axis];
        tensor.arg.offset -= reach < 0 ? reach : 0;
        span += (size_t)llabs(reach);
    }
    tensor.size = ((span + 8) * (size_t)mslgen_describe_type(param->type)->bits + 7) / 8;
    tensor.data = test_malloc(tensor.size);
    memset(tensor.data, UNTOUCHED, tensor.size);
    for (size_t i = 0; param->role != MSLGEN_OUTPUT && i < span; i++)
        mslgen_set_element(param->type, tensor.data, 4 + i,
                           (mslgen_value){random_element(param->type)});
    return tensor;
}

// ---- The oracle ---------------------------------------------------------------------------------

typedef struct Entry {
    double real;      // the value, rounded if it is a large integer
    uint64_t integer; // which this then tells apart
    uint64_t bits, index;
} Entry;

static bool is_less(const Entry *a, const Entry *b) {
    if (isnan(a->real) || isnan(b->real))
        return !isnan(a->real);
    return a->real < b->real || (a->real == b->real && a->integer < b->integer);
}

static void merge_sort(Entry *entries, Entry *spare, size_t count, bool descending) {
    if (count < 2)
        return;
    size_t half = count / 2, left = 0, right = half;
    merge_sort(entries, spare, half, descending);
    merge_sort(entries + half, spare, count - half, descending);
    for (size_t i = 0; i < count; i++) {
        bool takes_right =
            left == half ||
            (right < count && (descending ? is_less(&entries[left], &entries[right])
                                          : is_less(&entries[right], &entries[left])));
        spare[i] = entries[takes_right ? right++ : left++];
    }
    memcpy(entries, spare, count * sizeof *entries);
}

// What belongs at each place, in row-major order. The caller frees it.
static Entry *sorted_rows(const Tensor *x, const Case *c, bool descending) {
    size_t count = count_of(c), length = count, step = 1;
    if (c->options.rows != MSLGEN_ALL_AXES) {
        int axis = c->options.rows == MSLGEN_LAST_AXIS ? 2 : (c->options.axis + 3) % 3;
        length = (size_t)c->shape[axis];
        while (++axis < 3)
            step *= (size_t)c->shape[axis];
    }
    Entry *result = test_calloc(count + 2 * length + 1, sizeof *result), *row = result + count;
    bool is_float = mslgen_describe_type(x->arg.type)->kind == MSLGEN_FLOATING;
    for (size_t first = 0; first < count; first++) {
        if (first / step % length)
            continue;
        for (size_t i = 0; i < length; i++) {
            uint64_t bits = element(x, first + i * step);
            double real = mslgen_cast(MSLGEN_F64, x->arg.type, (mslgen_value){bits}).f64;
            row[i] = (Entry){real, is_float ? 0 : bits, bits, i};
        }
        merge_sort(row, row + length, length, descending);
        for (size_t i = 0; i < length; i++)
            result[first + i * step] = row[i];
    }
    return result;
}

// ---- Running ------------------------------------------------------------------------------------

typedef struct Subject {
    mslgen_device *device;
    mslgen_program *program;
} Subject;

static Subject compile(const char *device, const char *body, mslgen_type type) {
    Subject subject = {open_or_skip(device)};
    mslgen_module *module = mslgen_parse(body, &(mslgen_parse_options){.body = true}, &error);
    mslgen_compile_options options = {{NULL, &(mslgen_binding){.type = type}, 1}};
    subject.program = mslgen_compile(subject.device, module, &options, &error);
    mslgen_module_free(module);
    assert_ok(error);
    return subject;
}

static void release(Subject subject) {
    mslgen_program_free(subject.program);
    mslgen_device_close(subject.device);
}

static void launch(Subject subject, Tensor *tensors, size_t count, const Case *c) {
    mslgen_arg args[MOST_ARGS];
    for (size_t i = 0; i < count; i++) {
        args[i] = tensors[i].arg;
        args[i].buffer =
            mslgen_buffer_new(subject.device, tensors[i].size, tensors[i].data, &error);
    }
    mslgen_launch(subject.program, args, count, &c->options, &error);
    for (size_t i = 0; i < count; i++) {
        mslgen_buffer_read(args[i].buffer, 0, tensors[i].data, tensors[i].size, &error);
        mslgen_buffer_free(args[i].buffer);
    }
    assert_ok(error);
}

// The kernel's outputs are named as in EVERY_WAY, or x, which is sorted in place.
static void check_case(Subject subject, const Case *c) {
    const mslgen_signature *signature = mslgen_program_signature(subject.program);
    bool strided = c->strides[0] || c->strides[1] || c->strides[2];
    Tensor tensors[MOST_ARGS] = {0};
    for (size_t i = 0; i < signature->param_count; i++)
        tensors[i] = new_tensor(signature->params[i], c, strided && !i ? c->strides : NULL);
    Entry *sorted[] = {sorted_rows(tensors, c, false), sorted_rows(tensors, c, true)};
    launch(subject, tensors, signature->param_count, c);
    for (size_t i = 0; i < signature->param_count; i++) {
        char name = signature->params[i]->name[0];
        for (size_t at = 0; signature->params[i]->role != MSLGEN_INPUT && at < count_of(c); at++) {
            Entry want = sorted[name == 'c' || name == 'd'][at];
            if (element(&tensors[i], at) != (name == 'b' || name == 'd' ? want.index : want.bits))
                fail_msg("%s on %s, %dx%dx%d: %c[%zu] is wrong", signature->name,
                         mslgen_describe_device(subject.device)->name, (int)c->shape[0],
                         (int)c->shape[1], (int)c->shape[2], name, at);
        }
        assert_int_equal(tensors[i].data[0], UNTOUCHED);
        assert_int_equal(tensors[i].data[tensors[i].size - 1], UNTOUCHED);
        test_free(tensors[i].data);
    }
    test_free(sorted[0]);
    test_free(sorted[1]);
}

static void check_cases(const char *device, const char *body, mslgen_type type, const Case *cases,
                        size_t count) {
    Subject subject = compile(device, body, type);
    for (size_t i = 0; i < count; i++)
        check_case(subject, &cases[i]);
    release(subject);
}

// ---- Tests --------------------------------------------------------------------------------------

static const Case each_entry[] = {{{1, 6, 70}}, {{1, 52, 21}}, {{1, 2, TILE + 302}}};

static void cpu_sorts_every_type(void **state) {
    (void)state;
    for (mslgen_type type = MSLGEN_BOOL; mslgen_describe_type(type); type++)
        check_cases("cpu", EVERY_WAY, type, each_entry, COUNT(each_entry));
}

// The simulators take turns, since compiling is what takes the time.
static void the_simulators_sort_every_type(void **state) {
    (void)state;
    for (mslgen_type type = MSLGEN_BOOL; mslgen_describe_type(type); type++) {
        const char *body =
            type / 4 % 2 ? "a = sort(x); b = argsort(x)" : "c = sort_desc(x); d = argsort_desc(x)";
        check_cases(simulators[type % 4], body, type, &each_entry[type % 3 == 0], 1);
    }
    // f64's turn was one of HIP's, and Metal carries it as bits.
    check_cases(simulators[0], EVERY_WAY, MSLGEN_F64, each_entry, COUNT(each_entry));
}

static void lengths_at_the_entries_limits_are_right(void **state) {
    (void)state;
    static const int64_t shapes[][2] = {
        {1025, 1},      {513, 2},           {34, SHORT - 1}, {32, SHORT}, {129, SHORT + 1},
        {130, 34},      {86, 35},           {5, 1024},       {5, 1088},   {4, 1089},
        {3, TILE / 2},  {2, TILE / 2 + 1},  {2, TILE - 1},   {2, TILE},   {3, TILE + 1},
        {1, 2L * TILE}, {2, 2L * TILE + 1}, {342, 3},        {513, 4},    {257, 8},
    };
    Case cases[COUNT(shapes)];
    for (size_t i = 0; i < COUNT(shapes); i++)
        cases[i] = (Case){{1, shapes[i][0], shapes[i][1]}};
    check_cases("cpu", EVERY_WAY, MSLGEN_F32, cases, COUNT(cases));
    check_cases(simulators[0], EVERY_WAY, MSLGEN_F32, cases, COUNT(cases));
    check_cases(simulators[1], "b = argsort(x)", MSLGEN_BF16, cases, COUNT(cases));
    check_cases(simulators[2], "c = sort_desc(x)", MSLGEN_I64, cases, COUNT(cases));
}

static void a_group_takes_several_tiles_of_a_very_long_row(void **state) {
    (void)state;
    // The scan's sums pass 16 bits here too.
    const Case many_tiles = {{1, 1, 385L * TILE + 5}};
    check_cases(simulators[0], "b = argsort(x)", MSLGEN_U8, &many_tiles, 1);
}

static void any_axis_and_strides_are_right(void **state) {
    (void)state;
    static const Case cases[] = {
        {{5, 4, 3}, AXIS(0)},
        {{3, 100, 4}, AXIS(-2)},
        {{2, TILE + 1, 2}, AXIS(1), {1, -5, 2}},
        {{3, 4, 5}, {MSLGEN_ALL_AXES}, {1, 3, -12}},
        {{11, 20, 21}, {MSLGEN_ALL_AXES}, {-1, 250, 11}},
        {{4, 3, 50}, {0}, {0, 101, -2}},
        {{2, 2, 40}, {0}, {7, 1, 0}},
        {{4, 1, 3}, AXIS(1)},
        {{3, 5, 4}},
        {{3, 5, 2}, {0}, {15, 3, 1}},
        {{3, 0, 5}},
        {{3, 2, 0}},
    };
    check_cases("cpu", EVERY_WAY, MSLGEN_F32, cases, COUNT(cases));
    check_cases(simulators[0], EVERY_WAY, MSLGEN_F32, cases, COUNT(cases));
    check_cases(simulators[1], "b = argsort(x)", MSLGEN_BF16, cases, COUNT(cases));
    check_cases(simulators[3], "a = sort(x)", MSLGEN_F6E3M2, cases, COUNT(cases));
}

static void a_tensor_is_sorted_in_place(void **state) {
    (void)state;
    static const Case cases[] = {
        {{1, 50, 30}, AXIS(1), {0, -1, 51}},
        {{1, 2, TILE + 9}, {0}, {0, 1, 2}},
        {{1, 7, 4}},
    };
    check_cases("cpu", "b = argsort(x); x = sort(x)", MSLGEN_I16, cases, COUNT(cases));
    check_cases(simulators[2], "b = argsort(x); x = sort(x)", MSLGEN_I16, cases, COUNT(cases));
}

// The parameters have names that the schedule also uses.
static void code_before_and_after_the_sort_is_fused(void **state) {
    (void)state;
    expect_success(
        "for device in cpu sim:metal:mac2; do\n"
        "  mslgen run --device $device index=f16:-3,1,2,-1 sorted=f16:10,20,30,40 result=2 \\\n"
        "    keys=u32:100 -e 'let key = abs(index) * result\n"
        "    y = sort(key) + sorted; z = argsort_desc(key) + keys; index = -index' > out\n"
        "  grep ': 12, 22, 34, 46$' out\n"
        "  grep ': 100, 102, 101, 103$' out\n"
        "  grep ': 3, -1, -2, 1$' out\n"
        "done\n");
}

static void a_narrow_key_is_rounded_before_it_is_sorted(void **state) {
    (void)state;
    expect_script(0, ": 0, 1", "mslgen run --device cpu -e 'y = argsort(x + 256)' x=bf16:0.5,0.25");
}

static void metal_keeps_a_binding_for_scratch_memory(void **state) {
    (void)state;
    expect_script(1, "at most 29 tensors",
                  "mslgen emit -e \"y = sort($(seq -s + -f a%g 29 | sed 's/+$//'))\" --type f32 "
                  "--target metal");
}

static void a_bad_axis_or_a_row_past_u32_is_refused(void **state) {
    (void)state;
    expect_script(1, "axis", "mslgen run --device cpu -e 'y = sort(x)' x=f32:2,1 --axis 1");
    expect_script(1, "axis", "mslgen run --device cpu -e 'y = sort(x)' x=f32:2,1 --axis -2");
    write_string("plan.c",
                 "#include \"sort.h\"\n#include <stdio.h>\n"
                 "static void plan(int64_t rows, int64_t length) {\n"
                 "    static mslgen_dispatch dispatch;\n"
                 "    const int64_t shape[] = {rows, length};\n"
                 "    mslgen_view x = {(void *)16, 2, shape, NULL, 0, 0}, y = x;\n"
                 "    y.buffer = (void *)((uintptr_t)1 << 40);\n"
                 "    memset(&dispatch, 0, sizeof dispatch);\n"
                 "    while (expr_u8_plan(&dispatch, x, y))\n"
                 "        printf(\"%s %ux%u, \", dispatch.entry_name + 8, dispatch.groups[0],\n"
                 "               dispatch.groups[1]);\n"
                 "    puts(dispatch.error ? dispatch.error : \"done\");\n"
                 "}\n"
                 "int main(void) {\n"
                 "    plan(9, 1024);\n"
                 "    plan((int64_t)1 << 32, 2);\n"
                 "    plan(2, 5000);\n"
                 "    plan(1, ((int64_t)1 << 32) + 1);\n"
                 "    return !sort_source[0];\n"
                 "}\n");
    expect_script(
        0,
        "=tile 3x1, done\nheld 2097152x2, done\n"
        "count 4x1, scan 2x1, scatter 4x1, finish 10x1, done\n"
        "a row is too long for its indices to fit u32\n",
        "set -e\n"
        "mslgen emit -e 'y = argsort(x)' --type u8 --target cuda -o s.cu --header sort.h\n"
        "cc -std=c99 -Wall -Wextra -pedantic -Werror plan.c -o plan\n"
        "c++ -x c++ -std=c++11 -Wall -Wextra -pedantic -Werror -fsyntax-only plan.c\n"
        "./plan\n");
}

static void check_vendor(const char *target, mslgen_type type) {
    require_compiler(target);
    mslgen_module *module = mslgen_parse(EVERY_WAY, &(mslgen_parse_options){.body = true}, &error);
    mslgen_emit_options options = {target, .kernel = {NULL, &(mslgen_binding){.type = type}, 1}};
    mslgen_source *source = mslgen_emit(module, &options, &error);
    assert_ok(error);
    assert_compiles(target, mslgen_describe_source(source)->text);
    mslgen_source_free(source);
    mslgen_module_free(module);
}

static void nvrtc_compiles_it(void **state) {
    (void)state;
    check_vendor("cuda", MSLGEN_F4E2M1);
}

static void hiprtc_compiles_it(void **state) {
    (void)state;
    check_vendor("hip", MSLGEN_F16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpu_sorts_every_type),
        cmocka_unit_test(the_simulators_sort_every_type),
        cmocka_unit_test(lengths_at_the_entries_limits_are_right),
        cmocka_unit_test(a_group_takes_several_tiles_of_a_very_long_row),
        cmocka_unit_test(any_axis_and_strides_are_right),
        cmocka_unit_test(a_tensor_is_sorted_in_place),
        command_test(code_before_and_after_the_sort_is_fused),
        command_test(a_narrow_key_is_rounded_before_it_is_sorted),
        command_test(metal_keeps_a_binding_for_scratch_memory),
        command_test(a_bad_axis_or_a_row_past_u32_is_refused),
        cmocka_unit_test(nvrtc_compiles_it),
        cmocka_unit_test(hiprtc_compiles_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
