// Reductions on the reference, the simulators and cuda, against textbook formulas in long double.
#include "tests/support/exact.h"
#include "tests/support/vendor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef long double Real;

static const char *const devices[] = {"cpu", "sim:metal:apple7", "sim:metal:mac2", "sim:hip"};

// ---- The oracle ---------------------------------------------------------------------------------

typedef struct Row {
    Real length, sum, sizes, squares, dot, dot_sizes, deviation, exponentials, largest, smallest;
    size_t largest_at, smallest_at;
} Row;

static Row measure_row(const Real *x, const Real *w, size_t length) {
    Row row = {(Real)length};
    for (size_t i = 0; i < length; i++) {
        row.sum += x[i];
        row.sizes += fabsl(x[i]);
        row.squares += x[i] * x[i];
        row.dot += x[i] * w[i];
        row.dot_sizes += fabsl(x[i] * w[i]);
        if (!isnan(x[row.largest_at]) && !(x[i] <= x[row.largest_at]))
            row.largest_at = i;
        if (!isnan(x[row.smallest_at]) && !(x[i] >= x[row.smallest_at]))
            row.smallest_at = i;
    }
    row.largest = length ? x[row.largest_at] : -INFINITY;
    row.smallest = length ? x[row.smallest_at] : INFINITY;
    for (size_t i = 0; i < length; i++) {
        row.deviation += (x[i] - row.sum / row.length) * (x[i] - row.sum / row.length);
        row.exponentials += expl(x[i] - row.largest);
    }
    return row;
}

// A result may be off by some roundings of `size`, and by its own rounding.
typedef struct Answer {
    Real value, size;
} Answer;

// An output's name says what it is. Those that start with a capital have one element for a row.
static Answer answer(char name, const Row *row, Real x, Real w) {
    Real mean = row->sum / row->length, norm = sqrtl(row->squares), below = x - row->largest;
    Real spread = sqrtl(row->deviation / row->length + 1), log_total = logl(row->exponentials);
    switch (name) {
    case 'S': return (Answer){row->sum, row->sizes};
    case 'A': return (Answer){mean, row->sizes / row->length};
    case 'D': return (Answer){row->dot, row->dot_sizes};
    case 'H': return (Answer){row->largest};
    case 'L': return (Answer){row->smallest};
    case 'I': return (Answer){(Real)row->largest_at};
    case 'J': return (Answer){(Real)row->smallest_at};
    case 'M': return (Answer){norm, norm};
    case 'E':
        return (Answer){isinf(row->largest) ? row->largest : row->largest + log_total,
                        fabsl(row->largest) + 1};
    case 'n': return (Answer){x / norm, fabsl(x / norm)};
    case 's': return (Answer){expl(below) / row->exponentials, expl(below) / row->exponentials};
    case 'l': return (Answer){below - log_total, fabsl(below) + 1};
    case 'c': return (Answer){x - row->largest + w, fabsl(x - row->largest) + fabsl(w)};
    default: // the kernel's own squares overflow in a huge row
        return (Answer){(x - mean) / spread * w, spread > 1e15 ? INFINITY : 8};
    }
}

// Rows take turns to be ordinary, below zero, full of ties, and worse.
static double draw(size_t row, size_t column, size_t length, uint64_t *state) {
    double value = (double)(next_random(state) % 4096) / 512 - 4;
    bool marked = column == length * 2 / 3 || column == length - 1;
    switch (row % 10) {
    case 1: return -1 - fabs(value);
    case 2: return marked ? 5 : round(value);
    case 3: return marked ? NAN : value;
    case 4: return -INFINITY;
    case 5: return value * 1e30;
    case 6: return value * 1e-30;
    case 7: return marked ? value : -INFINITY;
    case 8: return marked ? INFINITY : value;
    default: return value;
    }
}

// ---- Tensors ------------------------------------------------------------------------------------

enum { RANK = 3, ALL = RANK, POISON = 0x5a, MOST_PARAMS = 16 };

typedef enum Style { PLAIN, TURNED, REVERSED, SHIFTED, PADDED, STYLE_END } Style;

typedef struct Launch {
    int64_t shape[RANK];
    int axis;
    Style input, output;
    unsigned flat_axes; // a bit for each that w is broadcast along
    size_t first_kind;  // of row
} Launch;

typedef struct Tensor {
    int64_t shape[RANK], strides[RANK];
    size_t bytes;
    unsigned char *data;
    mslgen_arg arg;
} Tensor;

static void lay_out(Tensor *tensor, mslgen_type type, Style style) {
    int64_t count = 1, offset = style == SHIFTED ? 3 : 0;
    for (int i = 0; i < RANK; i++) {
        int axis = style == TURNED ? i : RANK - 1 - i;
        tensor->strides[axis] = style == REVERSED ? -count : count;
        count *= tensor->shape[axis] + (style == PADDED ? 16 : 0) * (i == 0);
    }
    offset += style == REVERSED && count ? count - 1 : 0;
    tensor->bytes = (size_t)((count + 3) * mslgen_describe_type(type)->bits + 7) / 8;
    tensor->data = memset(malloc(tensor->bytes), POISON, tensor->bytes);
    tensor->arg = (mslgen_arg){type, NULL, RANK, tensor->shape, tensor->strides, offset};
}

static bool in_row(const Launch *launch, int axis) {
    return launch->axis == ALL || launch->axis == axis;
}

static size_t count_of(const Launch *launch, bool along_row) {
    size_t count = 1;
    for (int axis = 0; axis < RANK; axis++)
        count *= in_row(launch, axis) == along_row ? (size_t)launch->shape[axis] : 1;
    return count;
}

static size_t index_of(const Tensor *tensor, const Launch *launch, size_t row, size_t column) {
    int64_t index = tensor->arg.offset;
    for (int axis = RANK - 1; axis >= 0; axis--) {
        size_t *rest = in_row(launch, axis) ? &column : &row, size = (size_t)launch->shape[axis];
        index += tensor->shape[axis] > 1 ? (int64_t)(*rest % size) * tensor->strides[axis] : 0;
        *rest /= size ? size : 1;
    }
    return (size_t)index;
}

static Real get(const Tensor *tensor, size_t index) {
    mslgen_type type = tensor->arg.type;
    return mslgen_cast(MSLGEN_F64, type, mslgen_get_element(type, tensor->data, index)).f64;
}

static mslgen_value value_of(mslgen_type type, Real value) {
    return mslgen_cast(type, MSLGEN_F64, (mslgen_value){.f64 = (double)value});
}

// ---- Launching and judging ----------------------------------------------------------------------

typedef struct Rig {
    const char *device_name;
    mslgen_device *device;
    mslgen_program *program;
    const mslgen_signature *signature;
} Rig;

static Rig build_with(const char *hooks, const char *device, const char *body, mslgen_type type) {
    Rig rig = {device, open_or_skip(device)};
    mslgen_error *error = NULL;
    mslgen_module *module = mslgen_parse(body, &(mslgen_parse_options){.body = true}, &error);
    mslgen_compile_options options = {{.bindings = &(mslgen_binding){.type = type},
                                       .binding_count = 1,
                                       .hooks = &(mslgen_hooks){hooks},
                                       .hook_count = hooks != NULL}};
    rig.program = mslgen_compile(rig.device, module, &options, &error);
    mslgen_module_free(module);
    assert_ok(error);
    rig.signature = mslgen_program_signature(rig.program);
    return rig;
}

static Rig build(const char *device, const char *body, mslgen_type type) {
    return build_with(NULL, device, body, type);
}

static void release(Rig rig) {
    mslgen_program_free(rig.program);
    mslgen_device_close(rig.device);
}

static bool is_reduced(char name) { return name < 'a'; }

static void prepare(Tensor *tensor, const mslgen_param *param, const Launch *launch) {
    char name = param->name[0];
    for (int axis = 0; axis < RANK; axis++) {
        bool flat =
            name == 'w' ? launch->flat_axes >> axis & 1 : is_reduced(name) && in_row(launch, axis);
        tensor->shape[axis] = flat ? 1 : launch->shape[axis];
    }
    lay_out(tensor, param->type,
            name == 'w'   ? PLAIN
            : name == 'x' ? launch->input
                          : launch->output);
    uint64_t state = (uint64_t)name;
    size_t length = count_of(launch, true);
    for (size_t row = 0; param->role == MSLGEN_INPUT && row < count_of(launch, false); row++)
        for (size_t i = 0; i < length; i++) {
            double value = draw(name == 'x' ? row + launch->first_kind : 0, i, length, &state);
            mslgen_set_element(param->type, tensor->data, index_of(tensor, launch, row, i),
                               value_of(param->type, value));
        }
}

static bool agrees(mslgen_type type, Real got, Answer want) {
    const mslgen_type_info *info = mslgen_describe_type(type);
    Real nearest = mslgen_cast(MSLGEN_F64, type, value_of(type, want.value)).f64;
    if (got == nearest || (isnan(got) && isnan(nearest)))
        return true;
    if (info->kind != MSLGEN_FLOATING || !isfinite(want.value) || want.size == 0)
        return false;
    // Between the roundings of the two ends of the interval. Some devices flush subnormals.
    Real error = want.size * (type == MSLGEN_F64 ? 0x1p-48 : 0x1p-19) + 0x1p-126;
    return isinf(error) ||
           (got >= mslgen_cast(MSLGEN_F64, type, value_of(type, want.value - error)).f64 &&
            got <= mslgen_cast(MSLGEN_F64, type, value_of(type, want.value + error)).f64);
}

// Checks one row of an output, and puts the poison back.
static void judge(const Rig *rig, const Launch *launch, char name, Tensor *output, size_t row,
                  const Row *facts, const Real *x, const Real *w) {
    static const unsigned char poison[8] = {POISON, POISON, POISON, POISON,
                                            POISON, POISON, POISON, POISON};
    mslgen_type type = output->arg.type;
    for (size_t i = 0; i < (is_reduced(name) ? 1 : count_of(launch, true)); i++) {
        size_t index = index_of(output, launch, row, i);
        Answer want = answer(name, facts, x[i], w[i]);
        if (!agrees(type, get(output, index), want))
            fail_msg("%s: %c[%zu, %zu] of %d x %d x %d along %d, styles %d and %d, is %Lg, not %Lg",
                     rig->device_name, name, row, i, (int)launch->shape[0], (int)launch->shape[1],
                     (int)launch->shape[2], launch->axis, launch->input, launch->output,
                     get(output, index), want.value);
        size_t phase = mslgen_describe_type(type)->bits < 8 ? index % 4 : 0;
        mslgen_set_element(type, output->data, index, mslgen_get_element(type, poison, phase));
    }
}

static void judge_rows(const Rig *rig, const Launch *launch, Tensor *tensors) {
    size_t length = count_of(launch, true), count = rig->signature->param_count;
    Real *x = calloc(length + 1, sizeof *x), *w = calloc(length + 1, sizeof *w);
    for (size_t row = 0; row < count_of(launch, false); row++) {
        size_t t = 0;
        for (; rig->signature->params[t]->role == MSLGEN_INPUT; t++)
            for (size_t i = 0; i < length; i++)
                (t ? w : x)[i] = get(&tensors[t], index_of(&tensors[t], launch, row, i));
        Row facts = measure_row(x, w, length);
        for (; t < count; t++)
            judge(rig, launch, rig->signature->params[t]->name[0], &tensors[t], row, &facts, x, w);
    }
    free(x);
    free(w);
}

static void check(const Rig *rig, Launch launch) {
    Tensor tensors[MOST_PARAMS] = {0};
    mslgen_arg args[MOST_PARAMS] = {0};
    mslgen_error *error = NULL;
    size_t count = rig->signature->param_count;
    for (size_t t = 0; t < count; t++) {
        prepare(&tensors[t], rig->signature->params[t], &launch);
        args[t] = tensors[t].arg;
        args[t].buffer = mslgen_buffer_new(rig->device, tensors[t].bytes, tensors[t].data, &error);
    }
    mslgen_launch_options options = {MSLGEN_GIVEN_AXIS, launch.axis};
    if (launch.axis == ALL)
        options = (mslgen_launch_options){MSLGEN_ALL_AXES};
    mslgen_launch(rig->program, args, count, &options, &error);
    for (size_t t = 0; t < count; t++) {
        mslgen_buffer_read(args[t].buffer, 0, tensors[t].data, tensors[t].bytes, &error);
        mslgen_buffer_free(args[t].buffer);
    }
    assert_ok(error);
    judge_rows(rig, &launch, tensors);
    for (size_t t = 0; t < count; t++) {
        for (size_t i = 0; rig->signature->params[t]->role == MSLGEN_OUTPUT && i < tensors[t].bytes;
             i++)
            if (tensors[t].data[i] != POISON)
                fail_msg("%s wrote outside tensor %zu, at byte %zu", rig->device_name, t, i);
        free(tensors[t].data);
    }
}

// ---- Tests --------------------------------------------------------------------------------------

static const char every_op[] =
    "S = sum(x); A = mean(x); D = dot(x, w); H = amax(x); L = amin(x); I = argmax(x)\n"
    "J = argmin(x); M = magnitude(x); E = logsumexp(x); n = normalize(x); s = softmax(x)\n"
    "l = log_softmax(x); let c = x - mean(x); v = c * rsqrt(mean(c * c) + 1) * w";

// Teams, tiles and chunks all change at powers of two.
static void lengths_around_every_boundary(void **state) {
    (void)state;
    for (size_t d = 0; d < COUNT(devices); d++) {
        Rig rig = build(devices[d], "s = softmax(x); I = argmax(x)", MSLGEN_BF16);
        size_t kind = 0;
        for (int64_t power = 2; power <= 1 << 15; power *= 2) {
            int64_t lengths[] = {power - 1, power, power + 1, power + 8};
            for (size_t i = 0; i < COUNT(lengths); i++)
                check(&rig, (Launch){{1, power < 512 ? 21 : 1 + (power < 8192), lengths[i]},
                                     2,
                                     .first_kind = kind++});
        }
        check(&rig, (Launch){{1, 2, (1 << 17) + 8}, 2, .first_kind = 1});
        check(&rig, (Launch){{1, 2, (1 << 17) + 1}, 2, SHIFTED, SHIFTED, .first_kind = 2});
        check(&rig, (Launch){{1, 1400, 3}, 2});
        // Slices, whose chunks have many lines or cut them; then columns in chunks, aligned or not.
        check(&rig, (Launch){{5, 420, 21}, ALL, PADDED, .first_kind = 2});
        check(&rig, (Launch){{1, 3, 90001}, ALL, PADDED, SHIFTED, .first_kind = 2});
        check(&rig, (Launch){{2, 4200, 16}, 1, PLAIN, SHIFTED});
        check(&rig, (Launch){{2, 4200, 11}, 1, SHIFTED});
        // Tensors that disagree on alignment.
        for (int64_t length = 255; length < 40000; length = 4 * length + 5)
            check(&rig, (Launch){{1, 2, length}, 2, SHIFTED, .first_kind = kind++});
        release(rig);
    }
}

static void every_op_along_every_axis(void **state) {
    (void)state;
    for (size_t d = 0; d < COUNT(devices); d++) {
        Rig rig = build(devices[d], every_op, MSLGEN_F32);
        for (unsigned i = 0; i < 4 * STYLE_END * 2; i++) {
            Style style = i / 4 % STYLE_END;
            check(&rig, (Launch){{3, 7, i < 4 * STYLE_END ? 12 : 45},
                                 (int)i % 4,
                                 style,
                                 i % 3 ? style : PLAIN,
                                 i * 3 % 8,
                                 i});
        }
        check(&rig, (Launch){{2, 20, 5}, 2, .flat_axes = 3});
        check(&rig, (Launch){{2, 20, 5}, 2, SHIFTED, SHIFTED, 4});
        check(&rig, (Launch){{1, 1, 1}, 1});
        check(&rig, (Launch){{1, 11, 101}, 2, SHIFTED, SHIFTED, 4});
        // In chunks, through two stages.
        check(&rig, (Launch){{1, 2, 16400}, 2, .flat_axes = 3});
        check(&rig, (Launch){{1, 300, 70}, 1, .flat_axes = 4});
        check(&rig, (Launch){{3, 50, 61}, ALL, TURNED, .flat_axes = 2, 2});
        release(rig);
    }
}

static void doubles_keep_their_precision(void **state) {
    (void)state;
    const char *const with_f64[] = {"cpu", "sim:hip:gfx1100"};
    for (size_t d = 0; d < COUNT(with_f64); d++) {
        Rig rig = build(with_f64[d], every_op, MSLGEN_F64);
        check(&rig, (Launch){{1, 10, 300}, 2});
        release(rig);
    }
}

static void empty_rows_have_their_identities(void **state) {
    (void)state;
    for (size_t d = 0; d < COUNT(devices); d++) {
        Rig rig = build(devices[d],
                        "S = sum(x); A = mean(x); M = magnitude(x); E = logsumexp(x); "
                        "s = softmax(x)",
                        MSLGEN_F16);
        for (int axis = 0; axis <= ALL; axis++)
            check(&rig, (Launch){{3, 0, 200}, axis});
        release(rig);
    }
}

// The simulator reports a word that reaches past the buffer.
static void shifted_bytes_stay_inside_their_tensor(void **state) {
    (void)state;
    Rig rig = build("sim:metal:apple7", "H = amax(x); c = x - amax(x) + w", MSLGEN_F8E4M3);
    for (int64_t length = 48; length < 56; length++)
        check(&rig, (Launch){{1, 5, length}, 2, PLAIN, SHIFTED});
    release(rig);
}

// A shifted tensor ends where its buffer does, so a load past the last bundle is reported.
static void bundles_of_rows_have_any_alignment(void **state) {
    (void)state;
    Rig rig = build("sim:metal:apple7", "H = amax(x); I = argmax(x); D = dot(x, w)", MSLGEN_BF16);
    for (int64_t rows = 7; rows <= 18; rows++)
        check(&rig, (Launch){{3, 2 + rows % 5, rows},
                             1,
                             SHIFTED,
                             rows % 3 ? PLAIN : SHIFTED,
                             .flat_axes = rows % 8});
    check(&rig, (Launch){{3, 5, 67}, 0, PADDED, TURNED});
    check(&rig, (Launch){{2, 40, 267}, 1});
    check(&rig, (Launch){{1, 8200, 11}, 1, SHIFTED}); // in chunks
    release(rig);
}

// Rows end inside bytes, and so do the reduced outputs.
static void packed_tensors_share_no_byte_between_threads(void **state) {
    (void)state;
    for (size_t d = 0; d < COUNT(devices); d++) {
        Rig rig = build(devices[d], "H = amax(x); c = x - amax(x) + w",
                        d % 2 ? MSLGEN_F6E2M3 : MSLGEN_F4E2M1);
        const Launch launches[] = {
            {{1, 12, 64}, 2},           {{4, 50, 3}, 2, .flat_axes = 3}, {{1, 12, 45}, 2},
            {{4, 9, 5}, 1, REVERSED},   {{2, 6, 32}, 2, SHIFTED},        {{1, 9001, 4}, 1},
            {{1, 4, 16400}, 2, PADDED},
        };
        for (size_t i = 0; i < COUNT(launches); i++)
            check(&rig, launches[i]);
        release(rig);
    }
}

// Only CUDA has these words, and no simulator runs its source.
static const char cache_hints[] =
    "target hip\n"
    "word loadlast = for (int i = 0; i < 4; i++) words[i] = ((const unsigned *)at)[i]\n"
    "word storelast = for (int i = 0; i < 4; i++) ((unsigned *)at)[i] = words[i]\n";

// The hints move 16 bytes, which is more than a run of the narrower tensor.
static void long_rows_may_mix_widths(void **state) {
    const char *device = *state;
    static const struct {
        const char *body;
        mslgen_type type;
    } kernels[] = {
        {"s = softmax(x)", MSLGEN_BF16},
        {"s = bf16(softmax(x))", MSLGEN_F32},
        {"s = softmax(f32(x))", MSLGEN_BF16},
        {"l = f4e2m1(log_softmax(x))", MSLGEN_F32},
    };
    for (size_t i = 0; i < COUNT(kernels); i++) {
        Rig rig = build_with(cache_hints, device, kernels[i].body, kernels[i].type);
        check(&rig, (Launch){{1, 3, 20000}, 2});
        check(&rig, (Launch){{1, 2, 70001}, 2});
        release(rig);
    }
}

static void vendors_compile_every_entry(void **state) {
    const char *target = *state;
    require_compiler(target);
    const struct {
        const char *body;
        mslgen_type type;
    } kernels[] = {
        {"y = softmax(x); i = argmin(x)", MSLGEN_F16},
        {"s = sum(x); m = f6e2m3(amax(x)); q = f4e2m1(x - amin(x)); a = any(x)", MSLGEN_I64},
        {"x = normalize(x)", MSLGEN_F64},
    };
    for (size_t i = 0; i < COUNT(kernels); i++) {
        mslgen_error *error = NULL;
        mslgen_module *module =
            mslgen_parse(kernels[i].body, &(mslgen_parse_options){.body = true}, &error);
        mslgen_emit_options options = {
            target, .kernel = {.bindings = &(mslgen_binding){.type = kernels[i].type}, 1}};
        mslgen_source *source = mslgen_emit(module, &options, &error);
        assert_ok(error);
        assert_compiles(target, mslgen_describe_source(source)->text);
        mslgen_source_free(source);
        mslgen_module_free(module);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_around_every_boundary),
        cmocka_unit_test(every_op_along_every_axis),
        cmocka_unit_test(doubles_keep_their_precision),
        cmocka_unit_test(empty_rows_have_their_identities),
        cmocka_unit_test(shifted_bytes_stay_inside_their_tensor),
        cmocka_unit_test(bundles_of_rows_have_any_alignment),
        cmocka_unit_test(packed_tensors_share_no_byte_between_threads),
        test_with(long_rows_may_mix_widths, "sim:hip"),
        test_with(long_rows_may_mix_widths, "cuda"),
        cmocka_unit_test_prestate(vendors_compile_every_entry, "cuda:sm_90"),
        cmocka_unit_test_prestate(vendors_compile_every_entry, "hip:gfx942"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
