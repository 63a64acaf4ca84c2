// What each dialect decides, as seen in the text.
#include "tests/support/vendor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *emit(const char *text, bool body, mslgen_emit_options options, mslgen_error **error) {
    mslgen_module *module = mslgen_parse(text, &(mslgen_parse_options){.body = body}, error);
    mslgen_source *source = mslgen_emit(module, &options, error);
    char *emitted = source ? strdup(mslgen_describe_source(source)->text) : NULL;
    mslgen_source_free(source);
    mslgen_module_free(module);
    return emitted;
}

static char *emit_body(const char *body, const char *target, mslgen_type type, mslgen_math math) {
    mslgen_error *error = NULL;
    mslgen_kernel_options kernel = {NULL, &(mslgen_binding){.type = type}, 1, math};
    char *text = emit(body, true, (mslgen_emit_options){target, .kernel = kernel}, &error);
    assert_ok(error);
    return text;
}

static void each_dialect_spells_its_own(void **state) {
    (void)state;
    static const struct {
        const char *target;
        mslgen_type type;
        const char *body, *has, *lacks;
        mslgen_math math;
    } cases[] = {
        {"metal", MSLGEN_BF16, "y = exp(x)", "y = bfloat(precise::exp(float(x)));"},
        {"metal", MSLGEN_BF16, "y = a + b", "y = bfloat(float(a) + float(b));"},
        {"metal", MSLGEN_F16, "y = exp(x)", "y = half(precise::exp(float(x)));"},
        {"metal", MSLGEN_F16, "y = sqrt(x)", "y = sqrt(x);"},
        {"metal", MSLGEN_F16, "y = x * 0.5", "y = x * 0.5h;"},
        {"metal", MSLGEN_F16, "y = x * 0.1", "y = half(float(x) * 0.1f);"},
        {"metal", MSLGEN_F16, "y = exp(x)", "y = exp(x);", NULL, MSLGEN_FAST},
        {"metal", MSLGEN_F32, "y = tanh(x)", "tanh", "fast::tanh", MSLGEN_FAST},
        {"metal", MSLGEN_BF16, "y = where(x > 1, x, 0)", ": bfloat(0.0f);"},
        {"metal", MSLGEN_F32, "y = where(x > 1, -0.0, -inf)", "? -0.0f : -INFINITY;"},
        {"metal", MSLGEN_F32, "y = x + 1 + nan", "as_type<float>(0x7fc00000u)"},
        {"metal", MSLGEN_F32, "y = x + 1e-45", "as_type<float>(0x00000001u)"},
        {"cuda", MSLGEN_F64, "y = x + (1 + 2) + exp(1)", "x + 3.0", "2.718"},
        {"metal", MSLGEN_F32, "y = x * exp(1)", "x * 2.7182817f", "exp("},
        {"metal", MSLGEN_U32, "y = x // 65536 % 6", "volatile uint dividend", "a % "},
        {"metal", MSLGEN_F32, "y = x * x + x", "#elif defined(__FAST_MATH__)\n#error", "STDC"},
        {"metal", MSLGEN_F32, "y = hypot(a, b)", "y = mslgen_hypot_f32(a, b);", "rhypot"},
        {"metal", MSLGEN_I32, "y = a + b", "y = int(uint(a) + uint(b));"},
        {"metal:mac2", MSLGEN_BF16, "y = exp(x) + 1", "precise::exp(", "bfloat"},
        {"cuda", MSLGEN_F32, "y = hypot(a, b); z = rhypot(a, b)", "z = rhypotf(a, b);", "#include"},
        {"cuda", MSLGEN_F64, "y = hypot(a, b); z = rhypot(a, b)", "y = hypot(a, b);", "hypotf"},
        {"cuda", MSLGEN_F32, "y = a * b + c", "__fmul_rn(a, b)"},
        {"cuda", MSLGEN_F32, "y = a * b + c", "a * b", "__fmul_rn", MSLGEN_FAST},
        {"cuda:sm_90", MSLGEN_BF16, "y = a + b", "add.rn.bf16"},
        {"cuda:sm_80", MSLGEN_BF16, "y = a + b", "cvt.rn.bf16.f32", "add.rn.bf16"},
        {"cuda:sm_75", MSLGEN_BF16, "y = a + b", "mslgen_sm_75_encode_bf16", "cvt.rn.bf16"},
        {"cuda", MSLGEN_BF16, "y = gelu(a) * b", "mslgen_gelu_coarse_f32"},
        {"cuda", MSLGEN_BF16, "y = gelu(a) - b", "mslgen_gelu_f32", "approx"},
        {"cuda", MSLGEN_BF16, "y = gelu(a); z = f32(gelu(a))", "mslgen_gelu_f32", "approx"},
        {"hip", MSLGEN_BF16, "y = gelu(a)", "mslgen_gelu_f32", "coarse"},
        {"hip", MSLGEN_F16, "y = a + b", "y = __hadd(a, b);", NULL, MSLGEN_FAST},
        {"hip", MSLGEN_F16, "y = f16(a * b) + c", "__half2float(a) * __half2float(b)", "__hadd"},
        {"hip", MSLGEN_F32, "y = f16(a * b)", "__float2half(a)) | sign"},
        {"hip", MSLGEN_F32, "y = rhypot(a, b)", "y = rhypotf(a, b);"},
        {"metal", MSLGEN_F32, "y = tan(a) ** tanh(b)", "mslgen_tan_f32", "precise::"},
        {"metal", MSLGEN_F16, "y = rsqrt(x)", "precise::sqrt(", "rsqrt(", MSLGEN_PORTABLE},
        {"cuda", MSLGEN_BF16, "y = gelu(a) * b", "portable_gelu_f32", "coarse", MSLGEN_PORTABLE},
        {"cuda", MSLGEN_F32, "y = logsumexp(x)", "portable_exp2_f32", ".approx", MSLGEN_PORTABLE},
        {"cuda", MSLGEN_F32, "y = fmin(a, b)", "portable_fmin_f32", "fminf", MSLGEN_PORTABLE},
        {"cuda", MSLGEN_F64, "y = fma(a, b, sqrt(a / b))", "sqrt(a / b)", NULL, MSLGEN_PORTABLE},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *text = emit_body(cases[i].body, cases[i].target, cases[i].type, cases[i].math);
        assert_contains(text, cases[i].has);
        if (cases[i].lacks)
            assert_lacks(text, cases[i].lacks);
        free(text);
    }
}

static void portable_math_refuses_what_would_differ(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"kernel k(x: f64) -> (y: f64) { y = exp(x) }", "1:36: error: portable math has no exp"},
        {"kernel k(x: f64) -> (y: f64) { y = x % 3 }", "no remainder of f64"},
        {"kernel k(x: f64) -> (y: f64) { y = softmax(x) }", "no softmax of f64"},
        {"kernel k(x: f32[n], i: i32[n], inout y: f32[m]) { y[i] += x }", "'+=' on floats"},
        {"kernel k(x: i32[n], i: i32[n], inout y: i32[m]) { y[i] += x }"},
        {"kernel k(x: f64) -> (y: f64) { y = fmax(x, 1) / sum(x) + f64(exp(f32(x))) }"},
    };
    mslgen_error *error = NULL;
    mslgen_kernel_options portable = {.math = MSLGEN_PORTABLE};
    mslgen_device *cpu = open_or_skip("cpu");
    for (size_t i = 0; i < COUNT(cases); i++) {
        mslgen_module *module = mslgen_parse(cases[i][0], NULL, &error);
        for (int on_cpu = 0; on_cpu < 2; on_cpu++) {
            if (on_cpu)
                mslgen_program_free(
                    mslgen_compile(cpu, module, &(mslgen_compile_options){portable}, &error));
            else
                mslgen_source_free(mslgen_emit(
                    module, &(mslgen_emit_options){"cuda", .kernel = portable}, &error));
            if (cases[i][1])
                assert_error(&error, MSLGEN_UNSUPPORTED, cases[i][1]);
            assert_ok(error);
        }
        mslgen_module_free(module);
    }
    mslgen_device_close(cpu);
}

static void only_supported_instances_are_emitted(void **state) {
    (void)state;
    static const char file[] = "kernel main<T: float | minifloat>(x: T) -> (y: T) { y = x * 2 }";
    mslgen_error *error = NULL;
    char *text = emit(file, false, (mslgen_emit_options){.prefix = "app_"}, &error);
    assert_ok(error);
    assert_contains(text, "kernel void app_main_bf16_flat(");
    assert_contains(text, "kernel void app_main_f4e2m1_strided(");
    assert_lacks(text, "main_f64");
    assert_lacks(text, "main_f8e8m0");
    free(text);

    mslgen_kernel_options f64 = {NULL, &(mslgen_binding){"T", MSLGEN_F64}, 1};
    free(emit(file, false, (mslgen_emit_options){.kernel = f64}, &error));
    assert_error(&error, MSLGEN_UNSUPPORTED, "metal:apple7 has no f64 arithmetic, which mul needs");
    free(emit(file, false, (mslgen_emit_options){.prefix = "a b"}, &error));
    assert_error(&error, MSLGEN_INVALID_ARGUMENT, "prefix");
    free(emit(file, false, (mslgen_emit_options){"cuda:sm90"}, &error));
    assert_error(&error, MSLGEN_INVALID_ARGUMENT, "did you mean 'cuda:sm_90'?");
    free(emit(file, false, (mslgen_emit_options){"cuda:sm_70"}, &error));
    assert_error(&error, MSLGEN_INVALID_ARGUMENT, "from sm_75");
}

static void metal_refuses_more_tensors_than_it_has_slots(void **state) {
    (void)state;
    char body[512] = "y = x0";
    for (int i = 1; i < 30; i++)
        snprintf(body + strlen(body), sizeof body - strlen(body), " + x%d", i);
    mslgen_error *error = NULL;
    free(emit(body, true, (mslgen_emit_options){"metal"}, &error));
    assert_error(&error, MSLGEN_UNSUPPORTED, "buffer slots for only 30 tensors");
    free(emit_body(body, "cuda", MSLGEN_F32, MSLGEN_PRECISE));
}

// Each row has what the dump must show, in order, and what it must no longer.
static void each_stage_of_each_schedule_is_dumped(void **state) {
    (void)state;
    static const char map[] = "y = exp(x)", rows[] = "y = softmax(x)", sort[] = "y = sort(-x) * w",
                      product[] = "y = relu(matmul_t(x, w))",
                      scaled[] = "kernel k(q: f4e2m1, s: f8e8m0) -> (y: f32) { y = scaled(q, s) }";
    static const struct {
        const char *text;
        mslgen_stage stage;
        const char *gone, *shown[5];
    } cases[] = {
        {map, MSLGEN_AFTER_PARSE, "%", {"param x\n    call exp\n    assign y"}},
        {map, MSLGEN_AFTER_CHECK, "f32", {"%2: bf16 = exp %1"}},
        {map, MSLGEN_AFTER_WIDEN, "bf16 = exp", {"f32 = cast", "f32 = exp", "bf16 = cast"}},
        {map,
         MSLGEN_AFTER_SPLIT,
         " as ",
         {"# x: param, y: param\nexpr_bf16_element {", "f32 = exp"}},
        {map, MSLGEN_AFTER_LOWER, "cast", {"= decode", "exp %2 as precise::exp($0)", "= encode"}},
        {map, MSLGEN_AFTER_SCHEDULE, "%", {": map", "expr_bf16_flat: 256 threads of 8 lanes"}},
        {rows, MSLGEN_AFTER_PARSE, "%", {"call softmax"}},
        {rows, MSLGEN_AFTER_CHECK, "f32", {"bf16 = softmax"}},
        {rows, MSLGEN_AFTER_WIDEN, "bf16 = softmax", {"f32 = softmax"}},
        {rows,
         MSLGEN_AFTER_SPLIT,
         "softmax",
         {"peak: value", "_fold1 {", "_merge1 {", "_finish1 {", "_element {"}},
        {rows,
         MSLGEN_AFTER_LOWER,
         "softmax",
         {"mslgen_max_f32 {", "_fold1 {", "as mslgen_max_f32($0, $1)", "_element {"}},
        {rows, MSLGEN_AFTER_SCHEDULE, "%", {": rows", "_held", "_wide"}},
        {sort, MSLGEN_AFTER_PARSE, "%", {"operator neg", "call sort"}},
        {sort, MSLGEN_AFTER_CHECK, "f32", {"bf16 = sort", "bf16 = mul"}},
        {sort, MSLGEN_AFTER_WIDEN, "bf16 = mul", {"bf16 = sort", "f32 = mul"}},
        {sort, MSLGEN_AFTER_SPLIT, "= sort %", {"_key {", "= neg", "sorted: sort", "= mul"}},
        {sort, MSLGEN_AFTER_LOWER, "= cast", {"_key {", "as -$0", "as $0 * $1"}},
        {sort, MSLGEN_AFTER_SCHEDULE, "%", {": sort", "_tile", "_scatter"}},
        {product, MSLGEN_AFTER_PARSE, "%", {"call matmul_t", "call relu"}},
        {product, MSLGEN_AFTER_CHECK, "f32", {"bf16 = matmul_t"}},
        {product, MSLGEN_AFTER_WIDEN, "bf16 = matmul_t", {"f32 = matmul_t %1 %2"}},
        {product, MSLGEN_AFTER_SPLIT, "param x", {"# product: matmul_t, y: param", "f32 = relu"}},
        {product, MSLGEN_AFTER_LOWER, "= matmul_t", {"as mslgen_relu_f32($0)", "= encode"}},
        {product, MSLGEN_AFTER_SCHEDULE, "%", {": matmul", "_row", "_tiled"}},
        {scaled, MSLGEN_AFTER_PARSE, "%", {"call scaled"}},
        {scaled, MSLGEN_AFTER_CHECK, "mul", {"f32 = scaled %1 %2"}},
        {scaled, MSLGEN_AFTER_WIDEN, "cast", {"f32 = scaled %1 %2"}},
        {scaled, MSLGEN_AFTER_SPLIT, "mul", {"k_element {", "f32 = scaled %1 %2"}},
        {scaled,
         MSLGEN_AFTER_LOWER,
         "scaled",
         {"k_element {", "as mslgen_decode_f4e2m1($0)", "= mul"}},
        {scaled, MSLGEN_AFTER_SCHEDULE, "%", {": scaled", "k_flat"}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        mslgen_error *error = NULL;
        bool is_body = cases[i].text != scaled;
        mslgen_emit_options options = {
            .dump = cases[i].stage,
            .kernel = {NULL, &(mslgen_binding){NULL, MSLGEN_BF16}, is_body}};
        char *text = emit(cases[i].text, is_body, options, &error);
        assert_ok(error);
        const char *rest = text;
        for (size_t n = 0; n < COUNT(cases[i].shown) && cases[i].shown[n]; n++) {
            assert_contains(rest, cases[i].shown[n]);
            rest = strstr(rest, cases[i].shown[n]);
        }
        if (strstr(text, cases[i].gone))
            fail_msg("'%s' is still in\n%s", cases[i].gone, text);
        free(text);
    }
}

static void a_late_error_points_at_its_expression(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"y = matmul_t(x, x) +\n  scaled(q, s)", ":3:3: error: beside a matmul"},
        {"y = f32(s) +\n    scaled(q, s)", ":3:5: error: 's' holds block scales"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char text[200];
        mslgen_error *error = NULL;
        snprintf(text, sizeof text, "kernel k(x: f32, q: f4e2m1, s: f8e8m0) -> (y: f32) {\n%s }",
                 cases[i][0]);
        free(emit(text, false, (mslgen_emit_options){0}, &error));
        assert_error(&error, MSLGEN_INVALID_SOURCE, cases[i][1]);
    }
}

static void only_reached_helpers_are_printed(void **state) {
    (void)state;
    mslgen_error *error = NULL;
    mslgen_kernel_options kernel = {NULL, &(mslgen_binding){.type = MSLGEN_F32}, 1};
    mslgen_emit_options options = {"metal", .kernel = kernel, .entries = "tile"};
    char *text = emit("y = sort(x)", true, options, &error);
    assert_ok(error);
    assert_contains(text, "mslgen_load(");
    assert_null(strstr(text, "mslgen_pack")); // from the same section of a template
    free(text);
}

static void assert_builds(const char *target, const char *text) {
    mslgen_error *error = NULL;
    if (strncmp(target, "metal", 5) != 0) {
        assert_compiles(target, text);
    } else if (!mslgen_check(text, &(mslgen_check_options){target}, &error)) {
        if (mslgen_error_status(error) == MSLGEN_UNAVAILABLE)
            skip_without("libclang");
        assert_ok(error);
    }
}

// Keywords, types, macros, functions that are called, and the words of our own entries.
static void any_name_is_safe(void **state) {
    static const char file[] =
        "kernel kernel(thread: f32, half: f32, main: f32, float4: f32, min: f32, NAN: f32, _Z: "
        "f32,\n"
        "  block: f32, first: f32, lane: f32, at: f32, fabs: f32, fabsf: f32, threadIdx: f32, x: "
        "f32,\n"
        "  x_pack: f32, t0: f32, inout p: f32, p_new: f32, uint: f32, precise: f32, linux: f32,\n"
        "  scalar count: f32, scalar sizes: bool, scalar class: bf16) -> (device: f32, new: i32) "
        "{\n"
        "  let float = thread + half + main + float4 + min + NAN + _Z + block + first + lane + at\n"
        "  let float = float * abs(fabs + fabsf) + threadIdx + x + x_pack + t0 + p_new + uint\n"
        "  let mslgen_hypot_f32 = float + precise + linux\n"
        "  let as_type = mslgen_hypot_f32 * count\n"
        "  let bfloat16 = hypot(as_type, count)\n"
        "  p = p + exp(bfloat16); device = where(sizes, p, f32(class)); new = min(i32(p), 1) }";
    mslgen_error *error = NULL;
    char *text = emit(file, false, (mslgen_emit_options){*state}, &error);
    assert_ok(error);
    assert_builds(*state, text);
    free(text);
}

// A compiler allows brackets only a few hundred deep, and is slow on many copies of a long body.
static void a_long_chain_compiles(void **state) {
    enum { TERMS = 1500 };
    char *body = malloc(16 * TERMS), *end = body + sprintf(body, "y = x");
    for (int i = 0; i < TERMS; i++)
        end += sprintf(end, " + x * %d", i);
    char *text = emit_body(body, *state, MSLGEN_F32, MSLGEN_PRECISE);
    assert_contains(text, "noinline");
    assert_builds(*state, text);
    free(text);
    free(body);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_dialect_spells_its_own),
        cmocka_unit_test(portable_math_refuses_what_would_differ),
        cmocka_unit_test(only_supported_instances_are_emitted),
        cmocka_unit_test(metal_refuses_more_tensors_than_it_has_slots),
        cmocka_unit_test(each_stage_of_each_schedule_is_dumped),
        cmocka_unit_test(a_late_error_points_at_its_expression),
        cmocka_unit_test(only_reached_helpers_are_printed),
        test_with(any_name_is_safe, "metal:apple7"),
        test_with(any_name_is_safe, "metal:mac2"),
        test_with(any_name_is_safe, "cuda:sm_80"),
        test_with(any_name_is_safe, "hip:gfx942"),
        test_with(a_long_chain_compiles, "metal:apple7"),
        test_with(a_long_chain_compiles, "cuda:sm_80"),
    };
    return cmocka_run_group_tests_name("emit", tests, NULL, NULL);
}
