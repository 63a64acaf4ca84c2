// Hooks: the reader, what each row does, and the examples.
#include "tests/support/command.h"
#include "tests/support/exact_ops.h"

#include "ir/base/limits.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define EXAMPLES "\"$ROOT\"/examples/hooks/"

// The caller frees the text. It is NULL on an error.
static char *emit_with(const char *rows, const char *target, const char *source,
                       mslgen_kernel_options kernel, mslgen_error **error) {
    mslgen_hooks hooks = {rows, "my.hooks"};
    kernel.hooks = &hooks;
    kernel.hook_count = 1;
    mslgen_parse_options how = {.body = !strstr(source, "kernel ")};
    mslgen_module *module = mslgen_parse(source, &how, error);
    mslgen_emit_options options = {target, .kernel = kernel, .functions = true};
    mslgen_source *emitted = mslgen_emit(module, &options, error);
    char *text = emitted ? strdup(mslgen_describe_source(emitted)->text) : NULL;
    mslgen_source_free(emitted);
    mslgen_module_free(module);
    return text;
}

static void a_faulty_row_is_named(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"opp exp f32 = e($0)", "1:1", "did you mean 'op'?"},
        {"\n\n  op epx f32 = e($0)", "3:6", "did you mean 'exp'?"},
        {"op sum f32 = e($0)", "1:4", "'sum' is not an elementwise op"},
        {"op exp f33 = e($0)", "1:8", "did you mean 'f32'?"},
        {"op exp i32 = e($0)", "1:8", "exp does not take i32"},
        {"op exp f32 fats = e($0)", "1:12", "did you mean 'fast'?"},
        {"op exp f32 ulp x = e($0)", "1:16", "'x' is not a bound in ulps"},
        {"op exp f32", "1:11", "expected '='"},
        {"op exp f32 =", "1:13", "expected the text to write"},
        {"op exp f32 = e($1)", "1:16", "'$1' stands for nothing here; this row has $0"},
        {"op exp f32 = e($0", "1:15", "this '(' is never closed"},
        {"op exp f32 = e($0]", "1:18", "this ']' closes nothing"},
        {"op exp f32 = e($0) # mine", "1:20", "a comment takes a line of its own"},
        {"op exp f32 = e($0) // mine", "1:20", "a comment takes a line of its own"},
        {"op exp f32 = libary", "1:14", "did you mean 'library'?"},
        {"op exp f32 = return e($0);", "1:23", "whose operands are a, b and c"},
        {"op exp f32 = fast::exp", "1:14", "this uses no operand"},
        {"op exp f32 = e(x)", "1:14", "this uses no operand"},
        {"fn f f32 = app::f", "1:12", "this uses no operand"},
        {"op exp f32 = e(a);", "1:18", "it has no return"},
        {"op exp f32 = return e($0)", "1:14", "need a final ';'"},
        {"op exp f32 = if (a) { return a; } else { return 1; }", "1:14", "need a final ';'"},
        {"op exp f16 = through f64 f32", "1:14", "only go through f32"},
        {"target metal # mine", "1:14", "a comment takes a line of its own"},
        {"reserved a # mine", "1:12", "a comment takes a line of its own"},
        {"op add f32 = library", "1:14", "the library has no add of f32"},
        {"op exp f16 = library", "1:14", "did you mean 'through f32'?"},
        {"op exp f32 = through f32", "1:14", "exp of f32 cannot go through f32"},
        {"op exp f16 = through f64", "1:14", "only go through f32"},
        {"type bf16 =", "1:12", "expected the name of a type"},
        {"literal f32 = 1.0f", "1:15", "with $d in it"},
        {"literal f32 bit = f($x)", "1:13", "did you mean 'bits'?"},
        {"cast f16 to bf16 = b($0)", "1:1", "this cast is made of others"},
        {"cast f16 into f32 = b($0)", "1:10", "'into' is not 'to'"},
        {"fn 2x f32 = f($0)", "1:4", "is not the name of a fn"},
        {"word barier = b()", "1:6", "did you mean 'barrier'?"},
        {"prelude = #include <a>", "1:8", "with no '=' before it"},
        {"signature @tensor $x", "1:11", "may start with @tensors"},
        {"signature void $entri(", "1:17", "did you mean 'entry'?"},
        {"target metl", "1:8", "did you mean 'metal'?"},
        {"target cuda\nop epx f32 = e($0)", "2:4", "did you mean 'exp'?"},
        {"dialect cuda", "1:9", "write 'target cuda'"},
        {"op exp\xc2\xa0"
         "f32 = e($0)",
         "1:7", "no-break space"},
        {"op exp f32 = \x01", "1:14", "hooks are UTF-8 text"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        mslgen_error *error = NULL;
        char place[40];
        snprintf(place, sizeof place, "my.hooks:%s: error: ", cases[i][1]);
        assert_null(
            mslgen_target_hooks("metal", &(mslgen_hooks){cases[i][0], "my.hooks"}, 1, &error));
        assert_contains(mslgen_error_message(error), place);
        assert_error(&error, MSLGEN_INVALID_SOURCE, cases[i][2]);
    }
}

static void each_row_has_its_effect(void **state) {
    (void)state;
    static const struct {
        const char *rows, *source, *wanted;
        mslgen_type type;
        mslgen_kernel_options kernel;
        const char *target;
    } cases[] = {
        {"op exp f32 = e($0)", "y = exp(x)", "return e(x);"},
        {"op exp f32 = d($0)\nop exp f32 = e($0)", "y = exp(x)", "return e(x);"},
        {"op exp f32 = through_table($0)", "y = exp(x)", "return through_table(x);"},
        {"op isnan f32 = false", "y = isnan(x)", "return false;"},
        {"target cuda|hip, metal\nop exp f32 = e($0)", "y = exp(x)", "return e(x);"},
        {"op exp f32 = e($0)", "y = sigmoid(x)", " e(-"},
        {"op exp f32 fast = e($0)", "y = exp(x)", "return precise::exp(x);"},
        {"op exp f32 fast = e($0)", "y = exp(x)", "return e(x);", .kernel.math = MSLGEN_FAST},
        {"op exp f32 portable = e($0)", "y = exp(x)", "return precise::exp(x);"},
        {"op exp f32 portable = e($0)", "y = exp(x)", " e(x);", .kernel.math = MSLGEN_PORTABLE},
        {"op exp f32 = e($0)", "y = exp(x)", "_exp_f32(x);", .kernel.math = MSLGEN_PORTABLE},
        {"op sqrt f32 = s($0)", "y = sqrt(x)", " s(x);", .kernel.math = MSLGEN_PORTABLE},
        {"op sqrt f32 ulp 1 = s($0)", "y = sqrt(x)", "::sqrt(x);", .kernel.math = MSLGEN_PORTABLE},
        {"target cuda hip\nop exp f32 = e($0)", "y = exp(x)", "return precise::exp(x);"},
        {"target metal:mac2\nop exp f32 = e($0)", "y = exp(x)", "return precise::exp(x);"},
        {"target cuda:sm_86+\nop exp f32 = e($0)", "y = exp(x)", " expf(x);", .target = "cuda"},
        {"target cuda:sm_86+\nop exp f32 = e($0)", "y = exp(x)", " e(x);", .target = "cuda:sm_90"},
        {"target cuda:sm_90\nop exp f32 = e($0)", "y = exp(x)", " e(x);", .target = "cuda:sm_90a"},
        {"op hypot|rhypot f32 = my_$N($0, $1)", "y = rhypot(a, b)", "return my_rhypot(a, b);"},
        {"op rhypot f32 = library", "y = rhypot(a, b)", "_rhypot_f32(a, b);", .target = "cuda"},
        {"op exp bf16 = e($0)", "y = exp(x)", "return e(x);", MSLGEN_BF16},
        {"op exp bf16 = e($0)", "y = exp(x) * x", "precise::exp(", MSLGEN_BF16},
        {"op exp bf16 = e($0)", "y = exp(x) * x", "float(e(x))", MSLGEN_BF16, {.stepwise = true}},
        {"op lt f16 = less($0, $1)", "y = a < b", "return less(a, b);", MSLGEN_F16},
        {"op add f16 = through f32", "y = a + b", "half(float(a) + float(b))", MSLGEN_F16},
        {"op square f32 = $0*$0", "y = b / square(a + 1)", "b / (y_add*y_add)"},
        {"op lerp f32 = $0 + ($1 - $0) * $2", "y = lerp(a, b, t - 1) * 2",
         "(a + (b - a) * (t - 1.0f)) * 2.0f"},
        {"op exp f32 = $T s = a * a; return s;", "y = exp(x)", "float s = a * a;\n    return s;"},
        {"type bf16 = my_bf16", "y = x", "my_bf16 expr_bf16(my_bf16 x)", MSLGEN_BF16},
        {"literal bf16 = b($df)", "y = where(x > 0, x, 1.5)", "x : b(1.5f)", MSLGEN_BF16},
        {"literal bf16 = b($x)", "y = where(x > 0, x, 1.5)", "x : b(0x3fc0)", MSLGEN_BF16},
        {"cast f32 to bf16 = narrow($0)", "y = bf16(x)", "return narrow(x);"},
        {"cast f32 to i32 = whole($0)", "y = i32(x)", "return whole(x);"},
        {"prelude #define A \"$1 @if\"", "y = x", "\n#define A \"$1 @if\"\n"},
        {"reserved x", "y = -x", "return -x_;"},
        {"fn noise f32 = n($1, $0)",
         "fn noise(a, b) = a * b\nkernel k(x: f32) -> (y: f32) { y = noise(x, 2) + 1 }",
         "return n(2.0f, x) + 1.0f;"},
        {"fn noise f16 = n($0)", "fn noise(a) = -a\nkernel k(x: f32) -> (y: f32) { y = noise(x) }",
         "return -x;"},
        {"fn mix f32 = m($4, $3, $2, $1, $0)",
         "fn mix(a, b, c, d, e) = a + b + c + d + e\n"
         "kernel k(x: f32, i: i32) -> (y: f32) { y = mix(x, 1, 2, f32(i), -x) }",
         "return m(-x, float(i), 2.0f, 1.0f, x);"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        mslgen_error *error = NULL;
        mslgen_kernel_options kernel = cases[i].kernel;
        kernel.bindings = &(mslgen_binding){.type = cases[i].type};
        kernel.binding_count = cases[i].type != 0;
        char *text = emit_with(cases[i].rows, cases[i].target, cases[i].source, kernel, &error);
        assert_ok(error);
        assert_contains(text, cases[i].wanted);
        free(text);
    }
}

static void a_missing_row_is_named(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"dialect d", "d", "y = -x", "f32"},
        {"dialect d\ntype f32 = float", "d", "y = -x",
         "d has no way to compute neg of f32; give it a row"},
        {"dialect d\ntype f32 = float\nop add f32 = $0 + $1", "d", "y = x + 1", "literal"},
        {"dialect d", "e", "y = x", "unknown target 'e'"},
        {"fn f f32 = g($1)", "metal", "fn f(a) = -a\nkernel k(x: f32) -> (y: f32) { y = f(x) }",
         "my.hooks:1:"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        mslgen_error *error = NULL;
        assert_null(
            emit_with(cases[i][0], cases[i][1], cases[i][2], (mslgen_kernel_options){0}, &error));
        assert_error(&error, mslgen_error_status(error), cases[i][3]);
    }
}

static void a_file_reads_the_same_however_it_was_saved(void **state) {
    (void)state;
    static const char *const texts[] = {
        "# Mine.\ntarget metal\nop exp f32 = e($0)\nprelude // hi\n",
        "\xef\xbb\xbf# Mine.\r\ntarget metal\r\nop exp f32 = e($0)\r\nprelude // hi\r\n",
        "\t# Mine.\rtarget\tmetal \r\r\top\texp\t\tf32\t=\te($0)\t\rprelude\t// hi",
        "target metal\nop exp f32=e($0)\nprelude // hi",
    };
    mslgen_error *error = NULL;
    char *wanted = emit_with(texts[0], NULL, "y = gelu(x)", (mslgen_kernel_options){0}, &error);
    for (size_t i = 1; i < COUNT(texts); i++) {
        char *text = emit_with(texts[i], NULL, "y = gelu(x)", (mslgen_kernel_options){0}, &error);
        assert_ok(error);
        assert_string_equal(text, wanted);
        free(text);
    }
    free(wanted);
}

static void limits_are_met_from_both_sides(void **state) {
    (void)state;
    static const struct {
        const char *start, *unit;
        size_t most;
    } cases[] = {{"", "op exp f32 = e($0)\n", MOST_HOOK_ROWS},
                 {"prelude ", "/", MOST_ROW_BYTES - sizeof "prelude"},
                 {"", "#", MOST_HOOK_BYTES}};
    static char text[MOST_HOOK_BYTES + 2];
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        char *end = stpcpy(text, cases[i / 2].start);
        for (size_t count = 0; count < cases[i / 2].most + i % 2; count++)
            end = stpcpy(end, cases[i / 2].unit);
        mslgen_error *error = NULL;
        free(emit_with(text, NULL, "y = exp(x)", (mslgen_kernel_options){0}, &error));
        if (i % 2)
            assert_error(&error, MSLGEN_INVALID_SOURCE, "hooks have a limit of");
        assert_ok(error);
    }
}

static void printed_rows_read_back(void **state) {
    (void)state;
    expect_success(
        "for target in metal metal:mac2 cuda:sm_75 cuda cuda:sm_90 cuda:sm_120 hip hip:gfx1100; "
        "do\n"
        "    mslgen hooks --target $target > all.hooks\n"
        "    for flags in \"$ROOT/examples/*.kern --type bf16\" '--ops all --math fast'; do\n"
        "        mslgen emit $flags --target $target > plain\n"
        "        mslgen emit $flags --target $target --hooks all.hooks | cmp plain -\n"
        "done; done\n"
        "mslgen hooks --target c --hooks " EXAMPLES "c.hooks > all.hooks\n"
        "mslgen emit --ops all --target c --hooks " EXAMPLES "c.hooks > plain\n"
        "mslgen emit --ops all --target c --hooks all.hooks | cmp plain -");
}

static void the_command_shows_and_records_rows(void **state) {
    (void)state;
    write_string("a.hooks", "op exp f32 = d($0)\n");
    write_string("b.hooks", "\nop exp f32 ulp 2 = e($0)\n");
    expect_script(0, "native, 2 ulp, by b.hooks:2",
                  "mslgen ops exp --target metal --hooks a.hooks --hooks b.hooks");
    expect_script(0, "=k.metal: a.hooks b.hooks\n",
                  "mslgen emit -e 'y = x' --target metal --hooks a.hooks --hooks b.hooks "
                  "-o k.metal --depfile -");
    expect_script(2, "would be overwritten",
                  "mslgen emit -e 'y = x' --target metal --hooks a.hooks -o a.hooks");
    expect_script(1, "absent.hooks", "mslgen hooks --target metal --hooks absent.hooks");
    expect_script(1, "e(x)",
                  "echo 'kernel k(x: f32) -> (y: f32) { y = exp(x) }' > k.kern\n"
                  "mslgen golden k.kern --dir g --target metal --hooks a.hooks --update &&\n"
                  "mslgen golden k.kern --dir g --target metal --hooks b.hooks");
}

static void cmake_emits_again_when_hooks_change(void **state) {
    (void)state;
    if (shell(NULL, "command -v cmake") != 0)
        skip_without("cmake");
    write_string("k.kern", "kernel k(x: f32) -> (y: f32) { y = exp(log(x)) }");
    write_string("a.hooks", "op exp|log f32 = first_$N($0)\n");
    write_string("my b.hooks", "op exp f32 = second($0)\n");
    write_string("CMakeLists.txt",
                 "cmake_minimum_required(VERSION 3.19)\nproject(hooked NONE)\n"
                 "add_executable(mslgen::command IMPORTED)\n"
                 "set_property(TARGET mslgen::command PROPERTY IMPORTED_LOCATION "
                 "\"$ENV{BUILT}/mslgen\")\n"
                 "include(\"$ENV{ROOT}/packaging/mslgenKernels.cmake\")\n"
                 "add_custom_target(app ALL)\n"
                 "mslgen_add_kernels(app SOURCES k.kern FUNCTIONS HOOKS a.hooks \"my b.hooks\")\n");
    // It waits, since Apple's make tells times apart only by the second.
    expect_script(0, "=    return second(first_log(x));\n    return third(first_log(x));\n",
                  "set -e; build() { cmake --build b > log; grep return b/app_kernels/*.metal; }\n"
                  "cmake -S . -B b > log; build\n"
                  "sleep 1; echo 'op exp f32 = third($0)' > 'my b.hooks'; build");
}

static void selftest_fails_a_wrong_row(void **state) {
    (void)state;
    mslgen_device_close(open_or_skip("sim:metal"));
#define SELFTEST(row, op)                                                                          \
    "echo '" row "' > my.hooks; mslgen selftest --device sim:metal --type f32 --hooks my.hooks "   \
    "--op " op
    expect_script(0, "PASSED", SELFTEST("op exp f32 = precise::exp($0)", "exp"));
    expect_script(1, "FAILED", SELFTEST("op exp f32 = precise::exp2($0)", "exp"));
    expect_script(1, "FAILED", SELFTEST("op exp f32 = precise::exp2($0)", "sigmoid"));
}

static void a_changed_file_or_header_misses_the_cache(void **state) {
    (void)state;
    mslgen_device_close(open_or_skip("sim:metal"));
    write_string("k.kern", "fn twice(a) = a * 2\nkernel k(x: f32) -> (y: f32) { y = twice(x) }");
    expect_script(
        1, "y = f32[]: 10\ny = f32[]: 15\ny = f32[]: 16\ny = f32[]: 10\n",
        "mkdir app; run='mslgen run k.kern x=5 --hooks app/my.hooks --device'\n"
        "header() { echo \"inline float mine(float x) { return x * $1; }\" > app/my.h; }\n"
        "rows() { printf 'prelude #include \"my.h\"\\nfn twice f32 = %s' \"$1\" > app/my.hooks; }\n"
        "header 2; rows 'mine($0)'; $run sim:metal; $run sim:metal --max-ulp 0 > log || exit 9\n"
        "header 3; $run sim:metal; rows 'mine($0) + 1'; $run sim:metal; $run cpu\n"
        "$run sim:metal --max-ulp 0");
}

static void the_metal_examples_pass_selftest(void **state) {
    (void)state;
    mslgen_device_close(open_or_skip("sim:metal"));
    expect_script(0, "PASSED",
                  "mslgen selftest --device sim:metal --type f16 --op exp,tanh,pow,fma,square "
                  "--hooks " EXAMPLES "game.hooks");
    expect_script(0, "return clamp(a, b, c);",
                  "mslgen emit --ops clamp --type f16 --math fast --target metal --hooks " EXAMPLES
                  "game.hooks");
    expect_script(
        0, "PASSED",
        "mslgen selftest --device sim:metal:mac2 --type bf16 --op neg,hypot,nextafter,cast,"
        "bitcast,where,softmax,sort,matmul --hooks " EXAMPLES "app_bf16.hooks");
}

// ---- The dialect `c` ----------------------------------------------------------------------------

// What docs/accuracy.md allows beyond an op's bound.
static double allowance(Op op, Type type, double x, double y, double exact) {
    double larger = fmax(x, y);
    if ((op == OP_GELU || op == OP_GELU_TANH) && type == MSLGEN_F32)
        return x < -1 ? 9e-6 * fabs(exact) : 0;
    return 0x1p-23 * (op == OP_LGAMMA && x < -2           ? 32
                      : op == OP_LOGADDEXP && larger > -2 ? 4 * fmax(-larger, 0)
                      : op == OP_LERP                     ? 2 * fmax(fabs(x), fabs(y))
                                                          : 0);
}

static void judge(Op op, Type type, double bound, const uint64_t args[3], uint64_t got) {
    MPFR_DECL_INIT(x, 64);
    MPFR_DECL_INIT(y, 64);
    MPFR_DECL_INIT(z, 64);
    MPFR_DECL_INIT(miss, 64);
    MPFR_DECL_INIT(wide, 600);
    MPFR_DECL_INIT(narrow, 100);
    mpfr_ptr exact = op_arity(op) > 1 || bound <= 0.5 ? wide : narrow;
    Type result = op_table[op].rule == RULE_TEST ? MSLGEN_BOOL : type;
    exact_decode(x, type, args[0]);
    exact_decode(y, type, args[1]);
    exact_decode(z, type, args[2]);
    exact_decode(miss, result, got);
    double a = mpfr_get_d(x, MPFR_RNDN), b = mpfr_get_d(y, MPFR_RNDN);
    exact_float(op, exact, x, y, z);
    bool is_sign_free = op == OP_FMIN || op == OP_FMAX || op == OP_LERP;
    if (mpfr_number_p(miss) && (is_sign_free ? mpfr_number_p(exact) : mpfr_regular_p(exact))) {
        mpfr_sub(miss, miss, exact, MPFR_RNDN);
        if (fabs(mpfr_get_d(miss, MPFR_RNDN)) <=
            ldexp(bound, (int)exact_step(type, exact)) +
                allowance(op, type, a, b, mpfr_get_d(exact, MPFR_RNDN)))
            return;
    }
    char what[128];
    snprintf(what, sizeof what, "%s(%a, %a, %a)", op_name(op), a, b, mpfr_get_d(z, MPFR_RNDN));
    assert_cast_of(exact, result, got, what);
}

static bool is_float_op(Op op) {
    return (op_table[op].rule == RULE_SAME || op_table[op].rule == RULE_TEST) && op_arity(op) &&
           op != OP_NEXTAFTER && type_in(MSLGEN_BF16, op_table[op].info.types) &&
           !op_has(op, NOT_ELEMENTWISE | HIDDEN);
}

// call_OP_TYPE takes the operands' bits, and gives the result's.
static void write_callers(void) {
    FILE *file = fopen("callers.c", "w");
    fputs("#include \"ops.c\"\ntypedef union { uint64_t bits; float f32; uint16_t bf16; } V;\n",
          file);
    for (Op op = 0; op < OP_END; op++)
        for (int i = 0; i < 2 && is_float_op(op); i++) {
            const char *type = i ? "bf16" : "f32";
            fprintf(file, "uint64_t call_%s_%s(const V *a) { V r = {0}; r.%s = %s_%s(a[0].%s",
                    op_name(op), type, op_table[op].rule == RULE_TEST ? "bits" : type, op_name(op),
                    type, type);
            for (int k = 1; k < op_arity(op); k++)
                fprintf(file, ", a[%d].%s", k, type);
            fputs("); return r.bits; }\n", file);
        }
    fclose(file);
}

static void measure_library(const char *path, const mslgen_hooks *hooks) {
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(library);
    uint64_t seed = 1;
    for (Op op = 0; op < OP_END; op++)
        for (Type type = MSLGEN_F32; type <= MSLGEN_BF16 && is_float_op(op); type += 2) {
            char name[64];
            snprintf(name, sizeof name, "call_%s_%s", op_name(op), type_name(type));
            uint64_t (*call)(const uint64_t *);
            assert_non_null(*(void **)&call = dlsym(library, name));
            mslgen_op_support support = {0};
            mslgen_kernel_options options = {.hooks = hooks, .hook_count = 1};
            assert_true(mslgen_query_op("c", op_name(op), type, &options, &support, NULL));
            assert_true(support.ulp <= (type == MSLGEN_F32 ? 8 : 0.51));
            for (int i = 0; i < 600; i++) {
                uint64_t args[3];
                for (int k = 0; k < 3; k++)
                    args[k] = random_element(type, &seed);
                judge(op, type, support.ulp, args, call(args));
            }
            // A signalling NaN beside 0 or 1, which pow, fmin and fmax must ignore.
            for (int i = 0; i < 4; i++) {
                int shift = type == MSLGEN_F32 ? 16 : 0;
                uint64_t args[3] = {0};
                args[i & 1] = (uint64_t)0x7f81 << shift;
                args[~i & 1] = (uint64_t)(i & 2 ? 0x3f80 : 0) << shift;
                judge(op, type, support.ulp, args, call(args));
            }
        }
    dlclose(library);
}

static void the_c_dialect_builds_and_meets_the_bounds(void **state) {
    (void)state;
    write_callers();
    expect_success("cp " EXAMPLES "c.hooks .; mslgen emit --target c --hooks c.hooks --ops all -o "
                   "ops.c");
    char *rows = read_whole("c.hooks", NULL), *output;
    static const char *const compilers[] = {"gcc", "$(command -v clang-19 || command -v clang)"};
    for (size_t i = 0; i < COUNT(compilers); i++) {
        char path[16];
        snprintf(path, sizeof path, "./ops%zu.so", i);
        int status =
            shell(&output, "\"%s\" -std=c11 -Wall -Werror -O2 -shared -fPIC callers.c -lm -o %s",
                  compilers[i], path);
        if (status == 127)
            skip_without(compilers[i]);
        if (status)
            fail_msg("%.2000s", output);
        free(output);
        measure_library(path, &(mslgen_hooks){rows});
    }
    free(rows);
}

// Only CUDA has these words, and no simulator runs its source. With their lanes the wrong way
// round, a launch that uses them must go wrong.
static void the_caches_hints_move_the_right_words(void **state) {
    (void)state;
    mslgen_device_close(open_or_skip("sim:hip"));
    write_string("right.hooks",
                 "target hip\n"
                 "word storelast = for (int i = 0; i < 4; i++) ((unsigned *)at)[i] = words[i]\n"
                 "word loadahead = for (int i = 0; i < 4; i++) words[i] = ((unsigned *)at)[i]\n");
    expect_success(
        "sed 's/words.i./words[3 - i]/' right.hooks > wrong.hooks\n"
        "values() { seq $1 | awk '{ print $1 % 7 - 3 }' | paste -sd, -; }\n"
        "run() { mslgen run --device sim:hip --max-ulp 0 -o out.safetensors \"$@\"; }\n"
        "check() { run --hooks right.hooks \"$@\"\n"
        "          run --hooks wrong.hooks \"$@\" 2>&1 | grep 'past --max-ulp'; }\n"
        "check -e 'y = a + b' \"a=f32[2051,1]:$(values 2051)\" b=f32:$(values 4100)\n"
        "check \"$ROOT/examples/formats/fp8_blocks.kern\" \"x=[1,512]:$(values 512)\" \\\n"
        "    \"w=[8,512]:$(values 4096)\" 'scales=[1,4]:1,2,4,8'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_faulty_row_is_named),
        cmocka_unit_test(each_row_has_its_effect),
        cmocka_unit_test(a_missing_row_is_named),
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(limits_are_met_from_both_sides),
        command_test(printed_rows_read_back),
        command_test(the_command_shows_and_records_rows),
        command_test(cmake_emits_again_when_hooks_change),
        command_test(selftest_fails_a_wrong_row),
        command_test(a_changed_file_or_header_misses_the_cache),
        command_test(the_caches_hints_move_the_right_words),
        command_test(the_metal_examples_pass_selftest),
        command_test(the_c_dialect_builds_and_meets_the_bounds),
    };
    return cmocka_run_group_tests_name("hooks", tests, NULL, NULL);
}
