// Derivatives. Every op's rules are held against differences of the op itself, taken by MPFR.
#include "ir/base/number.h"
#include "tests/support/exact_ops.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define N MPFR_RNDN

// A difference steps by 2^-STEP of its operand. The last 2^-NOISE of a value is not trusted.
enum { SAMPLES = 192, STEP = 70, NOISE = 220, MOST_ULPS = 8 };

static bool has_rules(Op op) {
    TypeRule rule = op_table[op].rule;
    return !op_has(op, HIDDEN | NOT_ELEMENTWISE) && rule == RULE_SAME &&
           type_in(MSLGEN_F32, op_table[op].info.types);
}

// ---- The oracle ---------------------------------------------------------------------------------

static double step_of(double x) { return x ? fabs(x) : 0x1p-10; }

// Adds `weight` times the op's value, where each operand has moved by so many steps.
static void add_value(mpfr_t sum, int weight, Op op, const double at[3], const int steps[3]) {
    mpfr_t args[3], value;
    mpfr_inits2(EXACT_BITS, args[0], args[1], args[2], value, (mpfr_ptr)NULL);
    for (int i = 0; i < 3; i++) {
        mpfr_set_d(args[i], step_of(at[i]), N);
        mpfr_mul_d(args[i], args[i], ldexp(steps[i], -STEP), N);
        mpfr_add_d(args[i], args[i], at[i], N);
    }
    exact_float(op, value, args[0], args[1], args[2]);
    mpfr_mul_si(value, value, weight, N);
    mpfr_add(sum, sum, value, N);
    mpfr_clears(args[0], args[1], args[2], value, (mpfr_ptr)NULL);
}

static double relative(mpfr_t value, mpfr_t scale) {
    MPFR_DECL_INIT(ratio, 64);
    mpfr_div(ratio, value, scale, N);
    return mpfr_get_d(ratio, N);
}

static void per_step(mpfr_t value, double x) {
    mpfr_div_d(value, value, 2, N);
    mpfr_div_d(value, value, step_of(x), N);
    mpfr_mul_2si(value, value, STEP, N);
}

// The central difference by operand i, and then by j unless that is -1.
static void difference(mpfr_t result, Op op, const double at[3], int i, int j) {
    mpfr_set_zero(result, 1);
    for (int corner = 0; corner < (j < 0 ? 2 : 4); corner++) {
        int steps[3] = {0}, first = corner & 1 ? -1 : 1, second = corner & 2 ? -1 : 1;
        steps[i] = first;
        if (j >= 0)
            steps[j] += second;
        add_value(result, first * second, op, at, steps);
    }
    per_step(result, at[i]);
    if (j >= 0)
        per_step(result, at[j]);
}

typedef struct Slope {
    bool exists; // the op is smooth here
    double value, noise, second[3];
    double reach; // how many times its own size it moves by, if each operand moves by its own
} Slope;

static Slope exact_slope(Op op, const double at[3], int i) {
    MPFR_DECL_INIT(value, EXACT_BITS);
    MPFR_DECL_INIT(first, EXACT_BITS);
    MPFR_DECL_INIT(second, EXACT_BITS);
    mpfr_set_zero(value, 1);
    add_value(value, 1, op, at, (int[3]){0});
    difference(first, op, at, i, -1);
    Slope slope = {mpfr_number_p(value) && mpfr_number_p(first), mpfr_get_d(first, N)};
    for (int j = 0; j < 3 && j < op_arity(op) && slope.exists; j++) {
        difference(second, op, at, i, j);
        slope.second[j] = mpfr_get_d(second, N);
        mpfr_mul_d(second, second, step_of(at[j]), N);
        slope.reach += mpfr_zero_p(second) ? 0 : fabs(relative(second, first));
    }
    mpfr_div_d(value, value, step_of(at[i]), N);
    mpfr_mul_2si(value, value, STEP - NOISE, N);
    slope.noise = fabs(mpfr_get_d(value, N));
    slope.exists &= slope.reach < 0x1p20;
    return slope;
}

// ---- Every op -----------------------------------------------------------------------------------

typedef struct Trial {
    Type type;
    size_t count;
    uint8_t ops[OP_END * SAMPLES];
    uint64_t operands[3][OP_END * SAMPLES], results[9][OP_END * SAMPLES]; // room for any type
} Trial;

static double element(const Trial *trial, const uint64_t *tensor, size_t index) {
    return number_decode(trial->type, mslgen_get_element(trial->type, tensor, index).bits);
}

// A difference must not span one of their periods.
static bool repeats(Op op, int operand) {
    return (op >= OP_SIN && op <= OP_COSPI) || (op >= OP_FLOOR && op <= OP_FRACT) ||
           (op >= OP_FLOORDIV && op <= OP_FMOD) || (op == OP_POW && operand == 1);
}

static double draw(Op op, int operand, Type type, int order, int sample, uint64_t *seed) {
    int octaves = repeats(op, operand) ? 12 : type == MSLGEN_F64 ? 1021 : 125;
    double unit = (double)(next_random(seed) >> 40) * 0x1p-23 - 1;
    if (sample % 4 == 3 && order == 1)
        return copysign(exp2(unit * octaves), (double)(*seed >> 63) - 1);
    // The branches of rules meet at whole numbers. These two have no second derivative at 0.
    if (sample % 4 == 3 && op != OP_CBRT && op != OP_ELU)
        return round(unit * 2);
    return unit * (sample % 4 == 0 ? 1 : sample % 4 == 1 ? 4 : 24);
}

// Output 3 j + i is the derivative by operand i, and in a second order then by operand j.
static char *trial_text(int order) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs("let v = a\n", out);
    for (Op op = 0; op < OP_END; op++)
        if (has_rules(op))
            fprintf(out, "let v = where(op == %d, %s(%.*s), v)\n", op, op_name(op),
                    3 * op_arity(op) - 2, "a, b, c");
    for (int k = 0; k < (order == 1 ? 3 : 9); k++)
        fprintf(out, order == 1 ? "y%d = grad(v, %c)\n" : "y%d = grad(grad(v, %c), %c)\n", k,
                'a' + k % 3, 'a' + k / 3);
    fclose(out);
    return text;
}

static Trial *run_trial(const char *device_name, Type type, int order) {
    mslgen_device *device = open_or_skip(device_name);
    Trial *trial = calloc(1, sizeof *trial);
    trial->type = type;
    uint64_t seed = 1;
    for (Op op = 0; op < OP_END; op++)
        for (int n = 0; has_rules(op) && n < SAMPLES / order / order; n++, trial->count++) {
            trial->ops[trial->count] = (uint8_t)op;
            for (int i = 0; i < 3; i++)
                mslgen_set_element(
                    type, trial->operands[i], trial->count,
                    (mslgen_value){number_encode(type, draw(op, i, type, order, n, &seed))});
        }
    mslgen_error *error = NULL;
    char *text = trial_text(order);
    mslgen_module *module = mslgen_parse(text, &(mslgen_parse_options){.body = true}, &error);
    const mslgen_binding bindings[] = {{"op", MSLGEN_U8}, {NULL, type}};
    mslgen_program *program =
        mslgen_compile(device, module, &(mslgen_compile_options){{NULL, bindings, 2}}, &error);
    mslgen_buffer *buffer = mslgen_buffer_new(device, sizeof *trial, trial, &error);
    assert_ok(error);
    const mslgen_signature *signature = mslgen_program_signature(program);
    const int64_t shape[] = {(int64_t)trial->count};
    mslgen_arg args[13];
    for (size_t i = 0; i < signature->param_count; i++) {
        const mslgen_param *param = signature->params[i];
        const void *data = param->type == MSLGEN_U8       ? (void *)trial->ops
                           : param->role == MSLGEN_OUTPUT ? trial->results[param->name[1] - '0']
                                                          : trial->operands[param->name[0] - 'a'];
        args[i] = (mslgen_arg){param->type, buffer, 1, shape,
                               .offset = ((char *)data - (char *)trial) / type_bytes(param->type)};
    }
    mslgen_launch(program, args, signature->param_count, NULL, &error);
    mslgen_buffer_read(buffer, 0, trial, sizeof *trial, &error);
    assert_ok(error);
    mslgen_buffer_free(buffer);
    mslgen_program_free(program);
    mslgen_module_free(module);
    mslgen_device_close(device);
    free(text);
    return trial;
}

// The bound of docs/language.md: MOST_ULPS, and what moving the operands by as many would make.
static bool is_close(Type type, double got, Slope slope) {
    double unit = type == MSLGEN_F64 ? DBL_EPSILON : FLT_EPSILON;
    double least = type == MSLGEN_F64 ? DBL_MIN : FLT_MIN;
    if (isinf(number_decode(type, number_encode(type, slope.value))))
        return isinf(got) && (got < 0) == (slope.value < 0);
    return fabs(got - slope.value) <=
           MOST_ULPS * unit * (1 + slope.reach) * fabs(slope.value) + 1024 * least + slope.noise;
}

static void check_trial(const char *device, Type type, int order) {
    Trial *trial = run_trial(device, type, order);
    int checked[OP_END][3] = {0};
    for (size_t n = 0; n < trial->count; n++) {
        Op op = trial->ops[n];
        double at[3];
        for (int i = 0; i < 3; i++)
            at[i] = element(trial, trial->operands[i], n);
        // It has no meaning between floats.
        for (int i = 0; i < 3 && i < op_arity(op) && op != OP_NEXTAFTER; i++) {
            Slope slope = exact_slope(op, at, i);
            for (int j = 0; slope.exists && j < 3 && j < (order == 1 ? 1 : op_arity(op)); j++) {
                double got = element(trial, trial->results[3 * j + i], n);
                double want = order == 1 ? slope.value : slope.second[j];
                double slack = 1e-11 * (fabs(want) + fabs(slope.value)) +
                               ldexp(slope.noise, STEP) / step_of(at[j]);
                if (!(order == 1 ? is_close(type, got, slope) : fabs(got - want) <= slack))
                    fail_msg(
                        "%s(%.17g, %.17g, %.17g) by operand %d, order %d by %d: %.17g, not %.17g",
                        op_name(op), at[0], at[1], at[2], i, order, j, got, want);
            }
            checked[op][i] += slope.exists;
        }
    }
    for (Op op = 0; op < OP_END; op++)
        for (int i = 0; has_rules(op) && op != OP_NEXTAFTER && i < op_arity(op); i++)
            if (checked[op][i] < SAMPLES / order / order / 8)
                fail_msg("%s was checked at only %d points", op_name(op), checked[op][i]);
    free(trial);
}

static void every_rule_in_f32(void **state) { check_trial(*state, MSLGEN_F32, 1); }
static void every_rule_in_f64(void **state) { check_trial(*state, MSLGEN_F64, 1); }
static void every_rule_nested(void **state) { check_trial(*state, MSLGEN_F64, 2); }

// ---- The language -------------------------------------------------------------------------------

typedef struct Case {
    const char *body, *inputs, *printed;
} Case;

static void run_cases(const Case *cases, int status) {
    for (; cases->body; cases++) {
        char *output;
        int got = shell(&output, MSLGEN " run --device cpu -e '%s' %s", cases->body, cases->inputs);
        if (got != status || !strstr(output, cases->printed))
            fail_msg("%s: status %d\n%swanted\n%s", cases->body, got, output, cases->printed);
        free(output);
    }
}

static void only_the_chosen_operand_counts(void **state) {
    (void)state;
    static const Case cases[] = {
        {"y = grad(where(x > 0, sqrt(x), 0), x)", "x=f32:-1,0,4", ": 0, 0, 0.25\n"},
        {"y = grad(sqrt(where(x > 0, x, 0)), x)", "x=f32:-1,0,4", ": 0, 0, 0.25\n"},
        {"y = grad(sqrt(relu(x)) + x, x)", "x=f32:-1,0,4", ": 1, 1, 1.25\n"},
        {"y = grad(max(sqrt(x), 1) + min(x, 0), x)", "x=f32:0,4", ": 0.5, 0.25\n"},
        {"y = grad(fmax(sqrt(x), 2 * x), x)", "x=f32:-1", ": 2\n"},
        {"y = grad(clamp(log(x), 0, 1), x)", "x=f32:0,1,2,9", ": 0, 1, 0.5, 0\n"},
        {"y = grad(max(sqrt(x), 1), x)", "x=f32:-1", ": nan\n"},
        {"y = grad(grad(exp(where(x < 1, x * x, 0)), x), x)", "x=f32:0,2", ": 2, 0\n"},
        {0},
    };
    run_cases(cases, 0);
}

static void casts_count_as_one_and_steps_as_zero(void **state) {
    (void)state;
    static const Case cases[] = {
        {"y = grad(f32(f8e4m3(x)) * 3, x)", "x=f32:1.01", "f32[1]: 3\n"},
        {"y = grad(f64(x) * 0.1, x)", "x=bf16:1", "f64[1]: 0.1\n"},
        {"y = grad(sqrt(floor(x)) + f32(i32(x)) + f32(x > 0) + x, x)", "x=f32:0.5", ": 1\n"},
        {"y = grad(i32(x), x)", "x=f16:1,2", "f16[2]: 0, 0\n"},
        {"y = grad(u * u, x)", "x=f32:1,2 u=f32:3", "f32[2]: 0, 0\n"},
        {"y = grad(nextafter(x, u), x) + 2 * grad(nextafter(x, u), u)", "x=f16:1,2 u=f16:2",
         ": 1, 0\n"},
        {"let t = 2 * x; y = grad(t * t + x, t)", "x=f32:3", ": 12\n"},
        {"y = grad(grad(grad(x ** 3, x), x), x)", "x=f32:0,-2", ": 6, 6\n"},
        {"y = grad(grad(x * x * x, x), x)", "x=bf16:2", "bf16[1]: 12\n"},
        {"let grad = x; y = grad(grad * grad, grad)", "x=f32:3", ": 6\n"},
        // A narrow float's derivative is rounded where any other value would be.
        {"y = grad(1 / x, x) / 1024", "x=f16:0x1p-10", "f16[1]: -1024\n"},
        {"y = grad(1 / x, x) / 1024", "x=f16:0x1p-10 --stepwise", "f16[1]: -inf\n"},
        {"y = sum(grad(x + 1, x))", "x=f32:1,2,3", ": 3\n"},
        {"let s = sum(x); y = grad(s * s, s)", "x=f32:1,2,3", ": 12\n"},
        {0},
    };
    run_cases(cases, 0);
}

static void nothing_overflows_on_the_way(void **state) {
    (void)state;
    static const Case cases[] = {
        {"y = f16(grad(hypot(x, u), x))", "x=f32:0x1.8p127 u=f32:0x1.8p127", ": 0.707\n"},
        {"y = grad(hypot(x, u), x)", "x=f32:0x3p-149 u=f32:0x4p-149", ": 0.6\n"},
        {"y = grad(atan2(x, x * 0 + u), x) == 0x1p-101", "x=f32:0x1p100 u=f32:0x1p100", "true"},
        {"y = grad(exp2(x), x)", "x=f32:128", ": 2.3586576e+38\n"},
        {"y = grad(log(x * 0x1p-100), x)", "x=f32:0x1p-40", ": 1.0995116e+12\n"},
        {"y = grad(u / (x * 0x1p80), x) == -0x1p120", "x=f32:0x1p-40 u=f32:0x1p120", "true"},
        {"y = grad(silu(x) + gelu(x) + gelu_tanh(x) + mish(x) + softplus(x) + elu(x) + tanh(x) + "
         "sigmoid(x) + erf(x), x)",
         "x=f32:-inf,-3e38,3e38,inf", ": 0, 0, 6, 6\n"},
        {0},
    };
    run_cases(cases, 0);
}

// The first has a step of 0, whose own slope counts. The second has a subnormal one.
static void portable_steps_are_flushed_last(void **state) {
    char *output;
    assert_int_equal(shell(&output,
                           MSLGEN
                           " run --device %s --math portable x=f32:0,-8.87e-11 -e 'y = "
                           "grad(grad(x ** (x * 0 + 2), x), x); z = grad(elu(x * 0x1p40), x)'",
                           (const char *)*state),
                     0);
    assert_contains(output, "y = f32[2]: 2, 2\nz = f32[2]: 1.0995116e+12, 0\n");
    free(output);
}

static void errors_name_what_is_in_the_way(void **state) {
    (void)state;
    static const Case cases[] = {
        {"y = grad(x * sum(x), x)", "x=f32:1", ":1:14: error: grad cannot go through sum"},
        {"y = grad(softmax(2 * x), x)", "x=f32:1", "through softmax"},
        {"y = grad(sort(x), x)", "x=f32:1", "through sort"},
        {"y = grad(x * f32(argmax(floor(x))), x)", "x=f32:1", "through argmax"},
        {"y = grad(matmul(x, x), x)", "x=f32[1,1]:1", "through matmul"},
        {"y = grad(bitcast<f16>(x), x)", "x=bf16:1", "through bitcast"},
        {"y = grad(x * x, x)", "x=i32:1", "is i32, not a float"},
        {"y = grad(x * k, k)", "x=f32:1 k=2", "is a constant"},
        {"let k = grad(x, x); y = grad(k * k, k)", "x=f32:1", "comes to a constant"},
        {"y = grad(x)", "x=f32:1", "takes 2 arguments"},
        {0},
    };
    run_cases(cases, 1);
}

static char *emitted(const char *body, mslgen_emit_options options, mslgen_error **error) {
    mslgen_module *module = mslgen_parse(body, &(mslgen_parse_options){.body = true}, error);
    mslgen_source *source = mslgen_emit(module, &options, error);
    char *text = source ? strdup(mslgen_describe_source(source)->text) : NULL;
    mslgen_source_free(source);
    mslgen_module_free(module);
    return text;
}

static void the_pass_is_dumped_and_has_limits(void **state) {
    (void)state;
    mslgen_error *error = NULL;
    char *text =
        emitted("y = grad(sin(x), x)", (mslgen_emit_options){.dump = MSLGEN_AFTER_GRAD}, &error);
    assert_ok(error);
    assert_contains(text, ": f32 = cos %1\n    y = %");
    assert_lacks(text, "mul");
    free(text);

    const mslgen_hooks hooks = {"target metal\nfn f f32 = app_f($0)\n"};
    mslgen_module *module = mslgen_parse(
        "fn f(x) = x * x\nkernel k(x: f32) -> (y: f32) { y = grad(f(x), x) }", NULL, &error);
    mslgen_emit_options hooked = {.kernel = {.hooks = &hooks, .hook_count = 1}};
    mslgen_source_free(mslgen_emit(module, &hooked, &error));
    mslgen_module_free(module);
    assert_error(&error, MSLGEN_INVALID_SOURCE, "a fn that a hook replaces");

    char body[1024];
    int length = snprintf(body, sizeof body, "let v = pow(x, lgamma(x))\n");
    for (int i = 0; i < 40; i++)
        length += snprintf(body + length, sizeof body - (size_t)length, "let v = grad(v, x)\n");
    snprintf(body + length, sizeof body - (size_t)length, "y = v");
    free(emitted(body, (mslgen_emit_options){0}, &error));
    assert_error(&error, MSLGEN_INVALID_SOURCE, "the derivatives take more than");
}

// The Python package's tests hold its values against PyTorch's.
static void a_backward_pass_has_its_own_signature(void **state) {
    (void)state;
    mslgen_error *error = NULL;
    mslgen_emit_options options = {.kernel.backward = "x,y", .functions = true};
    char *text = emitted("y = x * d_y; z = x", options, &error);
    assert_ok(error);
    assert_contains(text, "float expr_f32_backward(float x, float d_y, float d_y_)");
    free(text);
    free(emitted("y = x - amax(x)", options, &error));
    assert_error(&error, MSLGEN_INVALID_SOURCE, "a backward pass cannot go through amax");
    free(emitted("y = x * p; p = x", options, &error));
    assert_error(&error, MSLGEN_INVALID_SOURCE, "'p' had, but it is written in place");
    free(emitted("y = i32(x)", options, &error));
    assert_error(&error, MSLGEN_INVALID_ARGUMENT, "among the float tensors of expr_f32: x");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_with(every_rule_in_f32, "cpu"),
        test_with(every_rule_in_f32, "sim:metal:apple7"),
        test_with(every_rule_in_f64, "cpu"),
        test_with(every_rule_nested, "cpu"),
        cmocka_unit_test(only_the_chosen_operand_counts),
        cmocka_unit_test(casts_count_as_one_and_steps_as_zero),
        cmocka_unit_test(nothing_overflows_on_the_way),
        test_with(portable_steps_are_flushed_last, "sim:metal:apple7"),
        test_with(portable_steps_are_flushed_last, "sim:hip:gfx942"),
        cmocka_unit_test(errors_name_what_is_in_the_way),
        cmocka_unit_test(the_pass_is_dumped_and_has_limits),
        cmocka_unit_test(a_backward_pass_has_its_own_signature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
