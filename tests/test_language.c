// The kernel language, through the command. Expected values are worked out by hand.
#include "tests/support/command.h"

#include <stdlib.h>
#include <string.h>

typedef struct Case {
    const char *body, *inputs, *printed;
} Case;

static void run_cases(const Case *cases, const char *device, int status) {
    for (; cases->body; cases++) {
        char *output;
        int got = shell(&output, MSLGEN " run --device %s -e '%s' %s", device, cases->body,
                        cases->inputs);
        if (got != status ||
            (status ? !strstr(output, cases->printed) : strcmp(output, cases->printed) != 0))
            fail_msg("%s on %s: status %d\n%swanted\n%s", cases->body, device, got, output,
                     cases->printed);
        free(output);
    }
}

static void operators_bind_as_documented(void **state) {
    (void)state;
    static const Case cases[] = {
        {"y = 2 + x * 3 - 4", "x=i32:5", "y = i32[1]: 13\n"},
        {"y = -x ** 2; z = x ** 3 ** 2; w = -2 ** x", "x=i32:2",
         "y = i32[1]: -4\nz = i32[1]: 512\nw = i32[1]: -4\n"},
        {"y = x & 6 == 6", "x=i32:7,3", "y = bool[2]: true, false\n"},
        {"y = x | 1 ^ 3 & 2 << 0 + 0", "x=u8:8", "y = u8[1]: 11\n"},
        {"y = x < 0 || x > 1 && !(x > 2)", "x=i32:-1,1,2,3",
         "y = bool[4]: true, false, true, false\n"},
        {"y = x - 1 - 1; z = x / 2 / 2", "x=f32:8", "y = f32[1]: 6\nz = f32[1]: 2\n"},
        {"y = x +\n 1 # a comment\n\nz = max(x,\n 0x1.8p1,)", "x=f32:1",
         "y = f32[1]: 2\nz = f32[1]: 3\n"},
        {"let = kernel + fn; inout = scalar", "kernel=i8:1 fn=i8:2 scalar=i8:4",
         "let = i8[1]: 3\ninout = i8[1]: 4\n"},
        {0},
    };
    run_cases(cases, "cpu", 0);
}

static void literals_take_the_type_that_they_meet(void **state) {
    (void)state;
    static const Case cases[] = {
        {"y = x * (1 / 4)", "x=f16:2", "y = f16[1]: 0.5\n"},
        {"y = x + 0.1", "x=f64:0", "y = f64[1]: 0.1\n"},
        {"y = x * where(x > 0, 2, 3)", "x=bf16:1,-1", "y = bf16[2]: 2, -3\n"},
        {"y = where(c, 1, 0); z = where(c, 1.5, 0)", "c=u8:2,0",
         "y = i32[2]: 1, 0\nz = f32[2]: 1.5, 0\n"},
        {"n = sum(where(c, 1, 0)); m = mean(where(c, 1, 0)); d = dot(where(c, 3, 0), 0.5)",
         "c=u8:2,0,0,0", "n = i32[1]: 1\nm = f32[1]: 0.25\nd = f32[1]: 1.5\n"},
        {"let k = 3; y = a * k; z = b * k", "a=u8:100 b=f32:0.5",
         "y = u8[1]: 44\nz = f32[1]: 1.5\n"},
        {"y = x + -128; z = u64(18446744073709551615)", "x=i8:1",
         "y = i8[1]: -127\nz = u64[1]: 18446744073709551615\n"},
        {"y = bitcast<f32>(0xbf800000) + x; z = i32(2.9)", "x=f32:0",
         "y = f32[1]: -1\nz = i32[1]: 2\n"},
        {"p = p - lr * g", "p=f32:1 g=f32:2 lr=0.25", "p = f32[1]: 0.5\n"},
        {0},
    };
    run_cases(cases, "cpu", 0);
}

static void expressions_of_literals_are_exact(void **state) {
    (void)state;
    static const Case cases[] = {
        {"a = x + (1 << 40); b = x + i64(123456789.0); c = i64(9007199254740993.9)", "x=i64:0",
         "a = i64[1]: 1099511627776\nb = i64[1]: 123456789\nc = i64[1]: 9007199254740993\n"},
        {"a = x % (2 ** 32 - 1); b = x + 2 ** 200 // 2 ** 190; c = x + (200 + 100 - 290)",
         "x=u32:5", "a = u32[1]: 5\nb = u32[1]: 1029\nc = u32[1]: 15\n"},
        {"a = x & ~7; b = x & ~0 << 4; c = x & ~0 >> 1; d = x & ~(1 << 7 | 1); e = x - clz(1)",
         "x=u8:255",
         "a = u8[1]: 248\nb = u8[1]: 240\nc = u8[1]: 127\nd = u8[1]: 126\ne = u8[1]: 248\n"},
        {"a = x & ~7; b = x & ~1 << 7; c = x & -1 << 3 ^ 1", "x=i8:-1",
         "a = i8[1]: -8\nb = i8[1]: 0\nc = i8[1]: -7\n"},
        {"a = f32(x) / (1 << 15); b = f32(1 << 40); c = f32(x) * ~0", "x=i16:16384",
         "a = f32[1]: 0.5\nb = f32[1]: 1.0995116e+12\nc = f32[1]: -16384\n"},
        {"a = x * (1e30 * 1e30 / 1e59); b = x * (16777216 + 1 - 16777216); c = x * sqrt(1e60)",
         "x=f32:1", "a = f32[1]: 10\nb = f32[1]: 1\nc = f32[1]: 1e+30\n"},
        {"a = x + (0.1 + 0.2); b = i32(0.3 / 0.1); c = 0.1 + 0.2 == 0.3; d = bool(1e-60)",
         "x=f64:0", "a = f64[1]: 0.3\nb = i32[1]: 3\nc = bool[1]: true\nd = bool[1]: true\n"},
        {"a = x * (0 * -1); b = x * (1 - 1); c = x * (1 / 0); d = x * -(0); e = x * 0.999 ** 1000",
         "x=f32:1",
         "a = f32[1]: -0\nb = f32[1]: 0\nc = f32[1]: inf\nd = f32[1]: -0\ne = f32[1]: "
         "0.36769542\n"},
        {"a = x * (-3) ** 2001; b = x * 3 ** -2000; c = x - 1 < 3 ** -2000", "x=f32:1",
         "a = f32[1]: -inf\nb = f32[1]: 0\nc = bool[1]: true\n"},
        {"a = u8(300.0); b = u8(-1e30); c = i8(nan); d = u64(1e19); e = x + 1 // 0", "x=i8:1",
         "a = u8[1]: 255\nb = u8[1]: 0\nc = i8[1]: 0\nd = u64[1]: 10000000000000000000\ne = i8[1]: "
         "1\n"},
        {"a = bitcast<f32>(-1 << 23); b = x == 2 ** -3", "x=f8e8m0:0.125",
         "a = f32[1]: -inf\nb = bool[1]: true\n"},
        {0},
    };
    run_cases(cases, "cpu", 0);
}

// 256 + 1 is a tie in bf16, which goes to 256.
static const Case rounding_cases[] = {
    {"y = x + 1 - x; z = bf16(x + 1) - x; w = f32(x + 1); v = x + 1; u = v - x; e = x + 1 == x",
     "x=bf16:256",
     "y = bf16[1]: 1\nz = bf16[1]: 0\nw = f32[1]: 257\nv = bf16[1]: 256\nu = bf16[1]: 0\ne = "
     "bool[1]: true\n"},
    {"y = x + 1 - x; z = x * 0 + 1.001 - 1", "x=bf16:256 --stepwise",
     "y = bf16[1]: 0\nz = bf16[1]: 0\n"},
    {"y = x == 0.1; z = isinf(h * h); w = bitcast<u16>(h + 0.1)", "x=bf16:0.1 h=f16:1024",
     "y = bool[1]: true\nz = bool[1]: true\nw = u16[1]: 25600\n"},
    // Through the nearest f32, each of these would land on a tie and go down.
    {"y = f32(bf16(n)); z = f32(f16(l))", "n=i32:16842753 l=i64:2051",
     "y = f32[1]: 16908288\nz = f32[1]: 2052\n"},
    {0},
};

static const Case comparison_cases[] = {
    {"a = x == nan; b = x < 7; c = x != nan; d = x >= 1e39; e = -1e999 < x", "x=f4e2m1:0,6",
     "a = bool[2]: false, false\nb = bool[2]: true, true\nc = bool[2]: true, true\n"
     "d = bool[2]: false, false\ne = bool[2]: true, true\n"},
    {"a = x < inf; b = x == 1000; c = x == 450; d = sum(x) > 500; e = x + x == x",
     "x=f8e4m3:448,448",
     "a = bool[2]: true, true\nb = bool[2]: false, false\nc = bool[2]: true, true\n"
     "d = bool[1]: true\ne = bool[2]: false, false\n"},
    {"a = isinf(1 / x); b = isfinite(x / x); c = isinf(x + 100); d = bool(x / x)", "x=f6e2m3:0",
     "a = bool[1]: true\nb = bool[1]: false\nc = bool[1]: false\nd = bool[1]: true\n"},
    {"a = x > -1; b = x > 0; c = x == -1; d = x < 1e-60", "x=f8e8m0:0x1p-127,1",
     "a = bool[2]: true, true\nb = bool[2]: true, true\nc = bool[2]: false, false\n"
     "d = bool[2]: false, false\n"},
    {"a = x * x > 1e5; b = x * x < 1e6; c = isinf(x * x); d = x * x == inf", "x=f16:400",
     "a = bool[1]: true\nb = bool[1]: true\nc = bool[1]: true\nd = bool[1]: true\n"},
    {"a = abs(x) < 1e-8; b = x < 1e-40; c = x * x > 1e-9; d = x == 1e-8", "x=f16:0,1e-4",
     "a = bool[2]: true, false\nb = bool[2]: true, false\nc = bool[2]: false, true\n"
     "d = bool[2]: false, false\n"},
    {"a = x < 1e-50; b = x > 1e39; c = x == 1e39; d = x != -1e-50", "x=f32:0,inf,nan",
     "a = bool[3]: true, false, false\nb = bool[3]: false, true, false\n"
     "c = bool[3]: false, false, false\nd = bool[3]: true, true, true\n"},
    {"a = x < 300; b = x > -1; c = any(x == 256); d = 2 ** 70 <= x", "x=u8:0,255",
     "a = bool[2]: true, true\nb = bool[2]: true, true\nc = bool[1]: false\nd = bool[2]: false, "
     "false\n"},
    {"a = abs(x) < 1e-8; b = x + 1 == 1.0001", "x=f16:0 --stepwise",
     "a = bool[1]: true\nb = bool[1]: true\n"},
    {"i = argsort(x * x); y = sort(x * x) / 64", "x=f8e4m3:96,48,32",
     "i = u32[3]: 2, 1, 0\ny = f8e4m3[3]: 16, 36, 144\n"},
    {"i = argsort_desc(x * x)", "x=f16:300,400,1e-4,2e-4,350", "i = u32[5]: 1, 4, 0, 3, 2\n"},
    {0},
};

// Each is a kind of fault that kernel generators are known for.
static const Case trap_cases[] = {
    {"y = abs(a) % popcount(b)", "a=i64:-9223372036854775808 b=i64:7", "y = i64[1]: 1\n"},
    {"h = (a + b) >> 1; s = add_sat(a, b); l = -c < 0; m = abs(c) < 0",
     "a=i8:-128 b=i8:-4 c=i16:-32768",
     "h = i8[1]: 62\ns = i8[1]: -128\nl = bool[1]: true\nm = bool[1]: true\n"},
    {"a = clamp(x - 1, 0, 1); b = where(x > 1, x, nan); c = where(x > 1, -inf, -0.0 * x)",
     "x=f16:0.5,1.5", "a = f16[2]: 0, 0.5\nb = f16[2]: nan, 1.5\nc = f16[2]: -0, -inf\n"},
    {"y = x + -9223372036854775808; z = min(n, -2147483648)", "x=i64:5 n=i32:0",
     "y = i64[1]: -9223372036854775803\nz = i32[1]: -2147483648\n"},
    {"q = a // b; r = a % b; s = a << b; t = a >> b",
     "a=i32:-9,33554433,-2147483648,7 b=i32:32,2,-1,0",
     "q = i32[4]: -1, 16777216, -2147483648, 0\nr = i32[4]: 23, 1, 0, 0\ns = i32[4]: 0, 134217732, "
     "0, 7\nt = i32[4]: -1, 8388608, -1, 7\n"},
    {"t = tanh(x); g = gelu_tanh(x); s = relu(softplus(x) - 1)", "x=f32:200,-200",
     "t = f32[2]: 1, -1\ng = f32[2]: 200, -0\ns = f32[2]: 199, 0\n"},
    {"t = tanh(x); s = sigmoid(x)", "x=f32:200,-200 --math fast",
     "t = f32[2]: 1, -1\ns = f32[2]: 1, 0\n"},
    {"l = f32(bf16(log1p(x * 0x1p-60))) * 0x1p60; h = bf16(hypot(x * 0x1p100, 0x1p102) * "
     "0x1p-100); r = bf16(rhypot(x * 0x1p100, 0) * 0x1p100 * 3)",
     "x=f32:3", "l = f32[1]: 3\nh = bf16[1]: 5\nr = bf16[1]: 1\n"},
    {"r = round(a); m = max(a, b); f = fmax(a, b); p = pow(b, 3); q = a % 2",
     "a=bf16:2.5,-0.5 b=bf16:nan,-2",
     "r = bf16[2]: 2, -0\nm = bf16[2]: nan, -0.5\nf = bf16[2]: 2.5, -0.5\np = bf16[2]: nan, -8\nq "
     "= bf16[2]: 0.5, 1.5\n"},
    {"a = f32(f8e4m3(x)); b = f32(f8e5m2(x)); c = f32(f4e2m1(x)); d = i8(x); e = where(c8, x, 1)",
     "x=f32:1e9,nan c8=u16:256,0",
     "a = f32[2]: 448, nan\nb = f32[2]: inf, nan\nc = f32[2]: 6, 0\nd = i8[2]: 127, 0\ne = f32[2]: "
     "1e+09, 1\n"},
    {"a = signbit(h); b = copysign(1, h); c = signbit(m); d = copysign(2, n)",
     "h=f16:-nan,nan m=f8e4m3:-nan,nan n=f8e5m2:-nan,nan",
     "a = bool[2]: true, false\nb = f16[2]: -1, 1\nc = bool[2]: true, false\nd = f8e5m2[2]: -2, "
     "2\n"},
    {"y = u8(u32(i32(x))) & z", "x=u32:259 z=u8:6", "y = u8[1]: 2\n"},
    {0},
};

static void values_agree_on(void **state) {
    const char *device = *state;
    mslgen_device_close(open_or_skip(device));
    run_cases(rounding_cases, device, 0);
    run_cases(comparison_cases, device, 0);
    run_cases(trap_cases, device, 0);
}

static void faults_are_named(void **state) {
    (void)state;
    static const Case cases[] = {
        {"y = a + b", "a=f32:1 b=f16:1",
         "'+' mixes f32 and f16; cast the f16 operand with f32(...)"},
        {"y = a / a", "a=i32:1", "use // to divide integers"},
        {"y = a + a", "a=bool:true", "no arithmetic on bool"},
        {"y = a * a", "a=f8e8m0:1", "f8e8m0 has no sign or zero; cast with f32(...)"},
        {"y = a + 3 ** 2000 % 7", "a=f32:1", "'%' cannot be worked out exactly"},
        {"y = a * log(2 ** 2000)", "a=f64:1", "outside the range of f64"},
        {"y = a + 128", "a=i8:1", "the literal 128 does not fit i8"},
        {"y = a + -1", "a=u32:1", "the literal -1 does not fit u32"},
        {"y = a % 2 ** 32", "a=u32:1", "the result of '**', 4294967296, does not fit u32"},
        {"y = a + (3 - 4)", "a=u32:1", "the result of '-', -1, does not fit u32"},
        {"y = a * 2 ** -1", "a=i32:1", "the result of '**', 0.5, does not fit i32"},
        {"y = a + (1 << 5000)", "a=i64:1", "the result of '<<' does not fit i64"},
        {"y = a + ~0 + (~0 + 1)", "a=u8:1", "256, does not fit u8"},
        {"y = a * (1.0 << 2)", "a=f32:1", "'<<' does not take f32"},
        {"y = a * 1000", "a=f8e4m3:1 --stepwise", "the literal 1000 does not fit f8e4m3"},
        {"y = a < 1e5", "a=f16:1 --stepwise", "the literal 1e5 does not fit f16"},
        {"y = a + nan", "a=f4e2m1:1 --stepwise", "the literal nan does not fit f4e2m1"},
        {"y = a\n - 1", "a=f32:1", "end that one with the operator"},
        {"y = a + 0.5", "a=i32:1", "the literal 0.5 does not fit i32"},
        {"y = exp(a)", "a=i32:1", "'exp' does not take i32"},
        {"y = a & a", "a=f32:1", "'&' does not take f32"},
        {"y = a ^ 2", "a=f32:1", "a power is written **"},
        {"y = sum(a, axis=0)", "a=f32:1", "--axis"},
        {"hypot(a, a)", "a=f32:1", "as in y = x + 1"},
        {"y = a && a", "a=i32:1", "'&&' takes bool, not i32"},
        {"y = 0 < a < 1", "a=f32:1", "comparisons do not chain"},
        {"y = where(a, a, a)", "a=f32:1", "the condition of where is f32"},
        {"y = bitcast<u16>(a)", "a=f32:1", "f32 has 32 bits and u16 has 16"},
        {"y = hypot(a)", "a=f32:1", "'hypot' takes 2 arguments, not 1"},
        {"y = sigmiod(a)", "a=f32:1", "did you mean 'sigmoid'?"},
        {"y = float(a)", "a=i32:1", "did you mean 'f32'?"},
        {"y = maximum(a, a)", "a=f32:1", "did you mean 'max'?"},
        {"y = mix(a, a, a)", "a=f32:1", "did you mean 'lerp'?"},
        {"y = c_div(a, a)", "a=u32:1", "unknown op, fn or type 'c_div'"},
        {"y = a * 1.5f", "a=f32:1", "'1.5f' is not a number"},
        {"y = (a", "a=f32:1", "expected ')' before the end of the text"},
        {"let t = a", "a=f32:1", "the kernel writes nothing"},
        {"a = f16(a)", "a=f32:1", "'a' is f32, but its value is f16; cast it with f32(...)"},
        {"y = a + sum(1 + 1)", "a=i32:1", "a literal has no type or length"},
        {"y = sum(a); z = sort(a)", "a=f32:1", "split the kernel"},
        {"y = matmul(sum(a), a)", "a=f32:1", "split the kernel"},
        {0},
    };
    run_cases(cases, "cpu", 1);
}

static void guesses_get_our_spelling(void **state) {
    (void)state;
#define IN_FN(body) "fn f(x) { " body " }"
#define IN_KERNEL(body) "kernel k(x: f32, c: bool) -> (y: f32) { " body " }"
    static const char *const cases[][2] = {
        {IN_KERNEL("if c { y = x }"), "where(condition, a, b)"},
        {IN_KERNEL("if (x > 0) y = x"), "where(condition, a, b)"},
        {IN_KERNEL("y = if (c) { x } else { 0 }"), "where(condition, a, b)"},
        {IN_KERNEL("y = if(c, x, 0)"), "where(condition, a, b)"},
        {IN_KERNEL("y = x if c else 0"), "where(condition, a, b)"},
        {IN_KERNEL("y = c ? x : 0"), "where(condition, a, b)"},
        {IN_KERNEL("y = max(x)"), "amax(x)"},
        {IN_KERNEL("y = min(x)"), "amin(x)"},
        {IN_KERNEL("y = max(x, x, 0)"), "max(a, max(b, c))"},
        {IN_KERNEL("y = atan(x, x)"), "atan2(y, x)"},
        {IN_KERNEL("y = sum(x, 0)"), "--axis"},
        {IN_KERNEL("y = sort(x, -1)"), "--axis"},
        {IN_KERNEL("y = x; y += x"), "y = y + x"},
        {IN_KERNEL("y = x; y /= x"), "y = y + x"},
        {IN_FN("let a = x; a *= 2; a"), "let a = a + x"},
        {IN_FN("return x"), "there is no return"},
        {IN_FN("return -x"), "there is no return"},
        {IN_FN("return (x)"), "there is no return"},
        {IN_KERNEL("y = x.sum()"), "sum(x) for x.sum()"},
        {IN_KERNEL("y = np.exp(x)"), "exp(x) for np.exp(x)"},
        {IN_KERNEL("y = metal::exp(x)"), "by its name alone"},
        {IN_KERNEL("y = where(c and c, x, 0)"), "a && b"},
        {IN_KERNEL("y = where(c or (c), x, 0)"), "a || b"},
        {IN_KERNEL("y = where(not c, x, 0)"), "write !a"},
        {IN_KERNEL("y = where(True, x, 0)"), "true or false"},
        {IN_KERNEL("for i in x { y = i }"), "a loop is written for i in 0..8"},
        {IN_KERNEL("while c { y = x }"), "for i in 0..100 while x > 1"},
        {IN_KERNEL("y = x[0]"), "a kernel that names its axes"},
        {IN_KERNEL("y = (x + 1)[0]"), "subscripts follow a tensor's name"},
        {IN_KERNEL("y = q4_k(x, 0, 0)"), "it needs import gguf"},
        {IN_KERNEL("y = random_normal(1, 2)"), "it needs import random"},
        {IN_KERNEL("kernel j(x: f32) -> (y: f32) { y = x }"), "-e takes only its statements"},
        {IN_KERNEL("y = x @ x"), "matmul(a, b)"},
        {IN_KERNEL("y = c as f32"), "f32(x)"},
        {IN_KERNEL("float t = x"), "let a = x + 1"},
        {IN_KERNEL("let t: f32 = x"), "a local has no type"},
        {IN_KERNEL("const A = 1"), "outside kernels"},
        {"def f(x): return x", "fn f(x) = x + 1"},
        // Such words are still names, and then no advice is about them.
        {IN_KERNEL("let if = x; y = if * not(c) 2"), "found '2'\n"},
        {IN_KERNEL("y = x iffy"), "found 'iffy'\n"},
        {"fn max(a, b) = a\n" IN_KERNEL("y = max(x)"), "arguments, not 1\n"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_string("k.kern", cases[i][0]);
        expect_script(1, cases[i][1], "mslgen emit k.kern --target metal");
    }
}

static void ops_shows_those_that_are_named(void **state) {
    (void)state;
    expect_script(0, "=op\nerf\nabs\n", "mslgen ops erf abs | awk '/^[a-z]/ { print $1 }' | uniq");
    expect_script(2, "=mslgen: error: unknown op 'sigmiod'; did you mean 'sigmoid'?\n",
                  "mslgen ops erf sigmiod");
}

static void faults_in_files_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"fn f(x) = g(x)\nfn g(x) = f(x)\nkernel k(x: f32) -> (y: f32) { y = f(x) }",
         "fn 'f' calls itself"},
        {"kernel k(x: f32) -> (y: f32, z: f32) { y = x }", "output 'z' is never assigned"},
        {"kernel k(x: f32) -> (y: f32) { y = y + x }", "read before it is assigned"},
        {"kernel k(x: f32) -> (y: f32) { x = 1; y = x }", "declare it inout"},
        {"kernel k(gain: f32) -> (y: f32) { y = gian }", "did you mean 'gain'?"},
        {"kernel k(x: f32, x: f32) -> (y: f32) { y = x }", "already a parameter 'x'"},
        {"kernel k(x: half) -> (y: f32) { y = 1 }", "did you mean 'f16'?"},
        {"kernel k(x: flaot) -> (y: f32) { y = 1 }", "did you mean 'f32'?"},
        {"kernel k(x: fb16) -> (y: f32) { y = 1 }", "did you mean 'bf16'?"},
        {"kernel k(x: uint32) -> (y: f32) { y = 1 }", "did you mean 'u32'?"},
        {"kernel k<T: flaot>(x: T) -> (y: T) { y = x }", "did you mean 'float'?"},
        {"kernel k(x: f32, scaler a: f32) -> (y: f32) { y = x }", "did you mean 'scalar'?"},
        {"kernel k(input f32) -> (y: f32) { y = 1 }", "expected ':', found 'f32'"},
        {"kernel k<T: f32 | i32>(x: T) -> (y: T) { y = exp(x) }", "(where T = i32)"},
        {"kernel k(x: f64) -> (y: f64) { y = -x + 1 }",
         "1:39: error: metal:apple7 has no f64 arithmetic, which add needs; cast with f32(...)"},
        {"kernel k(x: f64) -> (y: f64) { y = sigmoid(x) }", "which sigmoid needs; cast with f32"},
        {"kernel k(x: f64) -> (y: f64) { y = sum(x) }", "which sum needs; cast with f32"},
        {"kernel k(x: f64) -> (y: f64) { y = matmul(x, x) }", "which matmul needs; cast with f32"},
        {"kernel k<T: f32>(x: T) -> (y: T) { y = x }\nkernel k_f32(x: f32) -> (y: f32) { y = x }",
         "two instances would be named k_f32"},
        {"fn f(a, b) = a + b\nfn g(a) = f(a, i8(a))\nkernel k(x: f32) -> (y: f32) {\n"
         "y = f(x, x) * g(x) }",
         "1:16: error: '+' mixes f32 and i8; cast the i8 operand with f32(...) (from the call at "
         "4:15)"},
        {"fn unused(x) = hypto(x, x)\nkernel k(x: f32) -> (y: f32) { y = x }",
         "did you mean 'hypot'?"},
        {"fn f(x) {\n let a = x * 2\n - x\n}\nkernel k(x: f32) -> (y: f32) { y = f(x) }",
         "3:2: error: this line would be the fn's result, and 'a' would be dropped"},
        {"kernel a(x: f64) -> (y: f64) { y = x * x }\nkernel b(x: f64) -> (y: f64) { y = x / x }",
         "has no f64"},
        {"kernel a(x: f64) -> (y: f32) { y = x }\nkernel b(x: f32) -> (y: f32) { y = x }",
         "'y' is f32, but its value is f64"},
        {"# nothing", "there is no kernel"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_string("k.kern", cases[i][0]);
        expect_script(1, cases[i][1], "mslgen emit k.kern --target metal");
    }
}

static void a_diagnostic_points_at_the_fault(void **state) {
    (void)state;
    write_string("k.kern", "\xef\xbb\xbf# gr\xc3\xb6\xc3\x9f\r\nkernel k(a: f32, b: i32) -> (y: "
                           "f32) {\r\n\ty = a * b\r\n}\r\n");
    expect_script(1,
                  "=k.kern:3:8: error: '*' mixes f32 and i32; cast the i32 operand with f32(...)\n"
                  "\ty = a * b\n\t      ^\n",
                  "mslgen emit k.kern --target cuda");
}

static void fns_scalars_and_inouts_work_together(void **state) {
    (void)state;
    write_string("k.kern",
                 "kernel k<T: float>(inout m: T, g: T, scalar lr: f32) -> (y: f32) {\n"
                 "    m = relu(m) + twice(g)\n    y = f32(m) * lr\n}\n"
                 "fn twice(x) { let sum = x + x\n sum }\n"
                 "fn relu(x) = { let one = 1; x - one } # a user's fn comes before an op\n");
    expect_script(0, "=m = f16[2]: 4, 3\ny = f32[2]: 2, 1.5\n",
                  "mslgen run k.kern --device cpu m=f16:1,-2 g=f16:2,3 lr=0.5");
    expect_script(1, "'g' is f32 and 'm' is f16",
                  "mslgen run k.kern --device cpu m=f16:1 g=f32:2 lr=1");
}

static void an_unused_let_gets_a_warning(void **state) {
    (void)state;
    write_string("k.kern", "fn f(x) {\n let a = x * 2\n -a\n}\n"
                           "kernel k(x: f32) -> (y: f32) {\n let b = x; let _c = x\n y = f(x) }");
    expect_script(0,
                  "=k.kern:6:6: warning: 'b' is never used\n let b = x; let _c = x\n     ^\n"
                  "y = f32[1]: -6\n",
                  "mslgen run k.kern --device cpu x=f32:3");
}

static void a_kernel_that_the_target_lacks_is_left_out(void **state) {
    (void)state;
    write_string("k.kern", "kernel a(x: f64) -> (y: f64) { y = x * x }\n"
                           "kernel b<T: f32 | f16>(x: T) -> (y: T) { y = x }\n"
                           "kernel c<T: f32 | f16>(x: T) -> (y: f64) { y = f64(x) / 3 }\n");
#define EMIT "mslgen emit k.kern --target metal --dump schedule "
    expect_script(0, "=b_f16: map\n", EMIT "--type f16 2> log | grep -v '^ '");
    expect_script(0, "=2\n", "grep -c 'warning: kernel .[ac]. is left out' log");
    expect_script(1, "metal:apple7 has no f64", EMIT "--kernel a");
    expect_success("mslgen golden k.kern --dir g --update; grep -q b_f32 g/k.metal-apple7.metal");
}

// So a later release can add a type without breaking a file.
static void a_users_names_come_before_types(void **state) {
    (void)state;
    write_string("k.kern", "fn f16(x) = x + 1\n"
                           "kernel k<i8: f32>(x: i8) -> (y: f32) { y = f16(i8(x)) }");
    expect_script(0, "=y = f32[2]: 1.5, 4098\n", "mslgen run k.kern --device cpu x=f32:0.5,4097");
}

static void a_type_with_no_name_goes_where_it_is_allowed(void **state) {
    (void)state;
    write_string("k.kern",
                 "kernel a<T: float, C: u8 | i32>(c: C, x: T) -> (y: T) { y = where(c, x, 0) }\n"
                 "kernel b<T: i8 | i32>(x: T) -> (y: T) { y = x }\n");
#define INSTANCES(flags) "mslgen emit k.kern --dump schedule " flags " | grep -v '^ '"
    expect_script(0, "=a_f16_i32: map\na_f16_u8: map\nb_i8: map\nb_i32: map\n",
                  INSTANCES("--type f16"));
    expect_script(0, "=a_f16_i32: map\nb_i32: map\n", INSTANCES("--type f16 --type i32"));
    expect_script(1, "'T' cannot be u64", "mslgen emit k.kern --target cuda --type f16 --type u64");
    expect_script(1, "'x' holds f32, but --type says f16",
                  "mslgen run -e 'y = x' --device cpu x=f32:1 --type x=f16");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_documented),
        cmocka_unit_test(literals_take_the_type_that_they_meet),
        cmocka_unit_test(expressions_of_literals_are_exact),
        cmocka_unit_test(faults_are_named),
        command_test(an_unused_let_gets_a_warning),
        command_test(a_kernel_that_the_target_lacks_is_left_out),
        command_test(faults_in_files_are_named),
        command_test(guesses_get_our_spelling),
        command_test(ops_shows_those_that_are_named),
        command_test(a_diagnostic_points_at_the_fault),
        command_test(a_users_names_come_before_types),
        command_test(a_type_with_no_name_goes_where_it_is_allowed),
        command_test(fns_scalars_and_inouts_work_together),
        test_with(values_agree_on, "cpu"),
        test_with(values_agree_on, "cuda"),
        test_with(values_agree_on, "sim:metal:apple7"),
        test_with(values_agree_on, "sim:hip:gfx942"),
    };
    return cmocka_run_group_tests_name("language", tests, NULL, NULL);
}
