// The rules of docs/axes.md, with results that are worked out on paper. A simulator's compile
// takes a second, so only the first table of kernels runs on one. test_axes_source looks at their
// text.
#include "tests/support/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Case {
    const char *kernel, *arguments, *output; // with one space for each run of white space
} Case;

static void run_cases(const char *device, int status, const Case *cases, size_t count) {
    mslgen_device_close(open_or_skip(device));
    for (const Case *c = cases; c < cases + count; c++) {
        char *output;
        write_string("k.kern", c->kernel);
        int found = shell(&output,
                          "set -f; mslgen run k.kern --device %s %s > out 2>&1; status=$?\n"
                          "printf %%s \"$(echo $(cat out))\"; exit $status",
                          device, c->arguments);
        if (found != status ||
            (status ? !strstr(output, c->output) : strcmp(output, c->output) != 0))
            fail_msg("%s\non %s gave: %s\nand not: %s", c->kernel, c->arguments, output, c->output);
        free(output);
    }
}

// ---- Results ------------------------------------------------------------------------------------

static void each_schedule_takes_axes(void **state) {
    (void)state;
    static const Case cases[] = {
        // Subscripts outside their own axis give zero, though the element's address is inside.
        {"kernel k(t: i16[v, d], at: i64[n]) -> (y: i16[n, d], z: i16[n, d], p: i32[n, d]) {\n"
         "y = t[at, d]; z = t[1, d - 1] + t[0, d + 1]; p = 10 * size(v) + n * d }",
         "t=[[1,2],[3,4],[5,6]] at=2,-1,3,4294967296",
         "y = i16[4,2]: 5, 6, 0, 0, 0, 0, 0, 0 z = i16[4,2]: 2, 3, 2, 3, 2, 3, 2, 3 "
         "p = i32[4,2]: 30, 30, 30, 31, 30, 32, 30, 33"},
        // In runs, with their neighbours.
        {"kernel k(x: f32[n]) -> (y: f32[n], z: f32[n]) {\n"
         "y = x[n - 1] + x[n + 1]; z = x[size(n) - 1 - n] }",
         "x=1,2,3,4,5,6,7,8",
         "y = f32[8]: 2, 4, 6, 8, 10, 12, 14, 7 z = f32[8]: 8, 7, 6, 5, 4, 3, 2, 1"},
        // Stores and atomic adds, with three sets of axes.
        {"kernel k(x: i32[n], w: f32[d], inout s: i32[m], inout c: u32[m], inout f: f32[m],\n"
         "inout one: i32[]) { s[x] = 10 * x; c[x] += 1; f[x] += w; one[] += 1 }",
         "x=2,0,2,-1,3 w=0.5,1 s=7,7,7 c=1,1,1 f=0,0,0 one=i32[]:4",
         "s = i32[3]: 0, 7, 20 c = u32[3]: 2, 1, 3 f = f32[3]: 1.5, 0, 3 one = i32[]: 5"},
        // Reductions along axes that are apart, of a value that lacks them, and into a subscript.
        {"kernel k(x: i32[a, b, c], w: i32[b], t: i32[e])\n"
         "-> (s: i32[b], r: i32[b], i: u32[b], p: i32[b]) {\n"
         "s = sum(x, a, c); r = sum(w, a, c); i = argmax(x, c, a); p = t[amin(x, a, c)] }",
         "x=i32[2,2,2]:1,9,3,4,5,6,8,2 w=1,10 t=70,71,72",
         "s = i32[2]: 21, 17 r = i32[2]: 4, 40 i = u32[2]: 2, 1 p = i32[2]: 71, 72"},
        // Scans, after a reduction and before one.
        {"kernel k(x: i32[r, c]) -> (s: i32[r, c], p: i32[r, c], low: i32[r, c], top: i32[c]) {\n"
         "s = cumsum(x - amin(x, r), r); p = cumprod(x, r); low = cummin(x, r)\n"
         "top = sum(cummax(x, r), r) }",
         "x=[[2,5],[1,7],[4,-1]]",
         "s = i32[3,2]: 1, 6, 1, 14, 4, 14 p = i32[3,2]: 2, 5, 2, 35, 8, -35 "
         "low = i32[3,2]: 2, 5, 1, 5, 1, -1 top = i32[2]: 8, 19"},
        {"kernel k(x: i32[r, c]) -> (y: i32[c, r]) { y = sort(x[r, 1 - c], r) + r }",
         "x=[[2,5],[1,7],[4,-1]]", "y = i32[2,3]: -1, 6, 9, 1, 3, 6"},
        // The lanes past the last row store nothing.
        {"kernel k(x: i32[r, c], inout h: u32[b]) { h[argsort(x, c) + 2 * u32(c)] += 1 }",
         "x=[[2,5],[7,1],[-1,4]] h=0,0,0,0", "h = u32[4]: 2, 1, 1, 2"},
        // Loops: nested, stopped, in a fn, and with stores.
        {"fn total(t, row, count) { var s = 0; for i in 0..count { s = s + t[row, i] }; s }\n"
         "kernel k(x: i32[r, c], inout run: i32[r, c]) -> (pairs: i32[r], first: i32[r]) {\n"
         "for j in 0..size(c) { run[r, j] = total(x, r, j + 1) }\n"
         "var count = 0; for a in 0..size(c) { for b in 0..a { count = count + i32(x[r, b] > "
         "x[r, a]) } }\n"
         "var at = 0; for a in 0..size(c) while x[r, a] != 1 { at = a + 1 }\n"
         "pairs = count; first = at }",
         "x=[[3,1,2],[4,5,6]] run=i32[2,3]:0,0,0,0,0,0",
         "run = i32[2,3]: 3, 4, 6, 4, 9, 15 pairs = i32[2]: 2, 0 first = i32[2]: 1, 3"},
    };
    run_cases("cpu", 0, cases, COUNT(cases));
    run_cases("sim:metal:apple7", 0, cases, COUNT(cases));
}

static void axes_follow_the_rules(void **state) {
    (void)state;
    static const Case cases[] = {
        {"kernel k(x: i32[i, j], w: i32[j], s: i32[]) -> (y: i32[j, i]) { y = x * w + s }",
         "x=[[1,2],[3,4]] w=1,10 s=i32[]:5", "y = i32[2,2]: 6, 8, 25, 45"},
        {"kernel k(x: i32[..., d], w: i32[..., d]) -> (y: i32[...]) { y = dot(x, w, d) }",
         "x=i32[2,1,2]:1,2,3,4 w=[[1,0],[1,1]]", "y = i32[2,2]: 1, 3, 3, 7"},
        // Numbers match from the last, and 1 never varies.
        {"kernel k(x: i32[2, 2], w: i32[2], s: i32[1]) -> (y: i32[2, 2]) { y = x * w + s }",
         "x=[[1,2],[3,4]] w=1,10 s=i32:5", "y = i32[2,2]: 6, 25, 8, 45"},
        {"kernel k(x: i32[i, i]) -> (y: i32[i]) { y = x }", "x=[[1,2],[3,4]]", "y = i32[2]: 1, 4"},
        {"kernel k(x: i32[n], scalar by: i32) -> (y: i32[i = max(size(n) * by - 1, 0)]) {\n"
         "y = x[i // by] }",
         "x=7,8 by=3", "y = i32[5]: 7, 7, 7, 8, 8"},
        {"kernel k(x: i32[n]) -> (y: i32[]) { axis u = size(n) - 2; y = sum(x[u] + 1, u) }",
         "x=7,8", "y = i32[]: 0"},
        // Zero bits, which for this type are not zero.
        {"kernel k(x: f8e8m0[n]) -> (y: u8[n]) { y = bitcast<u8>(x[n + 1]) }", "x=1,2",
         "y = u8[2]: 128, 0"},
        {"kernel k(x: f4e2m1[n]) -> (y: f4e2m1[n]) { y = x[n + 1] }", "x=1,2,-3,6",
         "y = f4e2m1[4]: 2, -3, 6, 0"},
        {"kernel k(x: i32[n]) -> (y: i32[n]) { y = x[x[x]] }", "x=1,2,0,9",
         "y = i32[4]: 0, 1, 2, 1"},
        // An inout is read where it is stored to, and a later read sees the store.
        {"kernel k(inout x: i32[n]) { axis i = size(n) // 2; let a = x[2 * i]\n"
         "x[2 * i] = x[2 * i + 1]; x[2 * i + 1] = a + x[2 * i] }",
         "x=1,2,3,4,5", "x = i32[5]: 2, 3, 4, 7, 5"},
        {"kernel k(x: f32[n, c], inout y: f32[n]) { y = y + mean(x, c) }",
         "x=[[1,3],[5,9]] y=10,20", "y = f32[2]: 12, 27"},
        {"kernel k(x: f32[i, j]) -> (p: f32[i, j]) { p = softmax(where(j <= i, x, -inf), j) }",
         "x=[[3,9],[4,4]]", "p = f32[2,2]: 1, 0, 0.5, 0.5"},
    };
    run_cases("cpu", 0, cases, COUNT(cases));
}

static void scans_follow_their_reductions(void **state) {
    (void)state;
    static const char sums[] = "kernel k(x: i32) -> (y: i32) { y = cumsum(x) }";
    static const Case cases[] = {
        {sums, "x=[[1,2],[3,4]]", "y = i32[2,2]: 1, 3, 3, 7"},
        {sums, "x=[[1,2],[3,4]] --axis 0", "y = i32[2,2]: 1, 2, 4, 6"},
        {sums, "x=[[1,2],[3,4]] --axis all", "y = i32[2,2]: 1, 3, 6, 10"},
        {"kernel k(x: i32) -> (y: i32) { y = cumsum(cummax(x)) }", "x=2,1,3",
         "y = i32[3]: 2, 4, 7"},
        {"kernel k(x: u8) -> (s: u32, p: u32, top: u8) {\n"
         "s = cumsum(x); p = cumprod(x); top = cummax(x) }",
         "x=200,100,201",
         "s = u32[3]: 200, 300, 501 p = u32[3]: 200, 20000, 4020000 "
         "top = u8[3]: 200, 200, 201"},
        {"kernel k(x: f16) -> (s: f16, top: f16, low: f16) {\n"
         "s = cumsum(x); top = cummax(x); low = cummin(x) }",
         "x=2048,1,1,nan,1",
         "s = f16[5]: 2048, 2048, 2050, nan, nan top = f16[5]: 2048, 2048, 2048, nan, nan "
         "low = f16[5]: 2048, 1, 1, nan, nan"},
    };
    run_cases("cpu", 0, cases, COUNT(cases));
}

static void loops_and_tuples_follow_the_rules(void **state) {
    (void)state;
    static const Case cases[] = {
        // Bounds are taken once, and a range may be empty.
        {"kernel k(x: i32) -> (y: i32) { var n = x; for i in 1..n { n = n + i }; y = n }",
         "x=4,1,-5", "y = i32[3]: 10, 1, -5"},
        // A var from a literal takes the type that it meets, and a narrow one is not rounded.
        {"kernel k(x: f16) -> (y: f16) { var s = 2048; for i in 0..4 { s = s + x }; y = s }",
         "x=f16:1", "y = f16[1]: 2052"},
        {"fn step(pair) { let (a, b) = pair; (b, a + b) }\n"
         "kernel k(n: i32) -> (y: i32) { var (a, b) = (0, 1)\n"
         "for i in 0..n { (a, b) = step((a, b)) }; y = a }",
         "n=0,1,10", "y = i32[3]: 0, 1, 55"},
        {"kernel k(for: i32, in: i32, while: i32) -> (var: i32, axis: i32) {\n"
         "var const = for; for import in in..while while const < 9 { const = const + import }\n"
         "var = const; axis = in }",
         "for=i32:1 in=i32:4 while=i32:9", "var = i32[1]: 10 axis = i32[1]: 4"},
        // Random123's known answer, and its first 24 bits.
        {"import random\nkernel k(zero: u64) -> (bits: bool, share: bool) {\n"
         "bits = random_bits(zero, zero) == 0x6627e8d5\n"
         "share = random_uniform(zero, zero) == 0x0.6627e8p0 }",
         "zero=u64:0", "bits = bool[1]: true share = bool[1]: true"},
    };
    run_cases("cpu", 0, cases, COUNT(cases));
}

// ---- Refusals -----------------------------------------------------------------------------------

static void launches_are_refused_by_name(void **state) {
    (void)state;
    static const char pair[] = "kernel k(a: i32[n], b: i32[n]) -> (y: i32[]) { y = dot(a, b, n) }";
    static const char batch[] = "kernel k(a: i32[..., 2], inout b: i32[..., 2]) { b = a + b }";
    static const char sized[] =
        "kernel k(scalar count: i64) -> (y: i32[]) { axis i = count * 4; y = sum(i, i) }";
    static const Case cases[] = {
        {pair, "a=1,2,3 b=i32:1", "axis 'n' has size 3 in 'a', but 1 in 'b'"},
        {pair, "a=1,2 b=[[1,2]]", "'b' has rank 2, but must have 1"},
        {pair, "a=1,2 b=1,2 --axis 0", "names its axes, so a launch cannot choose one"},
        {batch, "a=i32[]:1 b=1,2", "'a' has rank 0, but must have at least 1"},
        {batch, "a=1,2,3 b=1,2,3", "'a' has size 3 where it must have 2"},
        {batch, "a=[[1,2],[3,4]] b=[[1,2],[3,4],[5,6]]", "the batch axes, '...', do not broadcast"},
        {batch, "a=[[1,2],[3,4]] b=1,2", "must have the whole batch"},
        {sized, "count=-2", "the size of axis 'i' works out to -8"},
        {sized, "count=536870912", "axis 'i' has size 2147483648, but its index and size are i32"},
        {sized, "count=0x4000000000000001", "the size of axis 'i' is negative or too large"},
        {"kernel k(x: i32[n], inout y: i32[m]) { axis m = 2 * size(n); y = x[m // 2] }",
         "x=1,2 y=1,2,3", "axis 'm' works out to 4, but has size 3 in 'y'"},
        {"kernel k(x: i32[n]) -> (y: i32[m]) { y = x[m] }", "x=1,2", "no input has axis 'm'"},
        {"kernel k(x: i32[...]) -> (y: i32[..., 2]) { y = x }", "x=i32[1,1,1,1,1,1,1,1]:1",
         "'y' would have rank 9"},
        {"kernel k(x: i32[n]) -> (y: i32[2, 2, 2, 2, 2, 2, 2, 2]) { y = sum(x, n) }", "x=1,2",
         "more than the limit of 8 axes"},
    };
    run_cases("cpu", 1, cases, COUNT(cases));
}

static void expect_fault(const char *text, const char *part) {
    mslgen_error *error = NULL;
    mslgen_module *module = mslgen_parse(text, NULL, &error);
    mslgen_source_free(mslgen_emit(module, NULL, &error));
    mslgen_module_free(module);
    if (!error)
        fail_msg("%s\nwas accepted", text);
    assert_error(&error, MSLGEN_INVALID_SOURCE, part);
}

#define MAP(body) "kernel k(x: f32[n, c], at: i32[n]) -> (y: f32[n, c]) { " body " }"
#define UPDATE(body) "kernel k(x: f32[n, c], at: i32[n], inout y: f32[n, c]) { " body " }"
#define TAKING(params) "kernel k(" params ") -> (y: f32[]) { y = 1 }"

static void kernels_are_refused_with_advice(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        // Shapes and axes.
        {TAKING("x: f32"), "'x' has no axes, and a kernel names those of all its tensors"},
        {TAKING("scalar s: f32[n]"), "a scalar has no axes"},
        {TAKING("x: f32[1.5]"), "a size is a whole number"},
        {TAKING("x: f32[n, ...]"), "'...' goes first"},
        {TAKING("x: f32[n + 1]"), "a size that is worked out needs a name"},
        {TAKING("x: f32[a, b, c, d, e, f, g, h, i]"), "a tensor has a limit of 8 axes"},
        {TAKING("scalar n: i32, x: f32[n]"), "'n' is both a parameter and an axis"},
        {MAP("axis i = 2; axis i = 3; y = x"), "axis 'i' has been given a size already"},
        {MAP("let i = 1; axis i = 3; y = x"), "'i' is a local; give the axis another name"},
        {MAP("y = x; for i in 0..2 { axis u = 2 }"), "an axis is made outside loops and fns"},
        {MAP("axis i = 1.5; y = x"), "the size of an axis is an integer, not f32"},
        {MAP("axis i = at; y = x"), "is made of sizes, integer scalars and literals"},
        {"kernel k() -> (y: f32[m]) { axis i = size(m); y = 1 }", "axis 'm' has no size yet"},
        {MAP("n = 1; y = x"), "axis 'n' cannot be assigned"},
        {MAP("y = f32(size(x))"), "size takes the name of an axis"},
        {"kernel k(x: f32[n, c]) -> (y: f32[n]) { y = x }",
         "varies along axis 'c', which it lacks"},
        {"kernel k(x: f32[n]) -> (y: f32[n, n]) { y = x }", "'y' has axis 'n' twice"},
        // Reading and writing.
        {"kernel k(x: f32) -> (y: f32) { y = x[0] }", "they need a kernel that names its axes"},
        {MAP("let a = x + 1; y = a[n, c]"), "'a' takes no subscripts; only an input or an inout"},
        {MAP("y = x[n]"), "'x' has the axes [n, c], so it takes 2 subscripts"},
        {"kernel k(x: f32[..., n]) -> (y: f32[..., n]) { y = x[n] }", "'...' and 1 subscript"},
        {MAP("y = x[n, x]"), "a subscript is an integer, not f32"},
        {MAP("y[n, c] = x"), "'y' is an output, which is assigned whole"},
        {MAP("y = x; x[n, c] = 1"), "'x' is an input; to store to it, declare it inout"},
        {UPDATE("y[at, c] = at"), "'y' is f32, but its value is i32"},
        {"kernel k(inout y: f16[n]) { y[n] += 1 }", "takes i32, u32 or f32, and 'y' is f16"},
        {"kernel k(inout y: f4e2m1[n]) { y[n + 1] = 1 }", "'y' has 4- or 6-bit elements"},
        {"kernel k(inout y: f32[n]) { let _a = 1 }", "the kernel writes nothing"},
        // Races.
        {UPDATE("y = y[at, c]"), "inout 'y' may be read only where the kernel also stores"},
        {UPDATE("y = x; y[at, c] = 1"), "'y' is both assigned whole and stored to at subscripts"},
        {"kernel k(inout a: f32[n], x: f32[c]) -> (y: f32[n, c]) { a[n + 1] = 1; y = a[n + 1] + x "
         "}",
         "inout 'a' is read here for one set of axes and stored to for another"},
        // Reductions and scans.
        {MAP("y = sum(x)"), "sum takes the axes that it runs along"},
        {MAP("y = sum(x, 1)"), "sum takes the name of an axis"},
        {MAP("y = sum(x, c, c)"), "sum is given axis 'c' twice"},
        {MAP("y = cumsum(x, n, c)"), "cumsum takes the one axis"},
        {MAP("y = sum(x, c) + amax(x, n)"), "amax runs along n, but what came before it along c"},
        {MAP("y = f32(argmax(x, n, c) + argmin(x, c, n))"), "argmin runs along c, n"},
        {"kernel k(x: f32[n, c]) -> (y: f32[n]) { y = sum(x, n, c) }",
         "'y' has the reduced axis 'n' but not 'c'"},
        {UPDATE("y[n, 0] = sum(x, c); y[n, c + 1] = x"), "both for each row and for each element"},
        {UPDATE("y[n, c + 1] = x; y[n, c + 2] = sum(y[n, c + 2], c) + x"), "crosses a reduction's"},
        {"kernel k(x: f32[n, c]) -> (y: f32[n, c], z: f32[n]) { var a = x; var b = sum(x, c)\n"
         "for i in 0..3 { a = a * a; b = b * b }; y = a; z = b }",
         "write two loops"},
        {MAP("y = matmul(x, x)"), "matmul has no named axes"},
        // Loops and tuples.
        {MAP("y = x; for i in 0..2 { y = sum(y, c) }"), "a loop cannot hold sum"},
        {MAP("y = x; for i in 0..x { y = y }"), "a loop counts in i32"},
        {MAP("y = x; for i in 0..2 while at { y = y }"), "'while' takes bool, not i32"},
        {MAP("y = x; for i in 2 { y = y }"), "expected '..'"},
        {MAP("for i in 0..2 { y = x }"), "output 'y' needs a value before a loop"},
        {MAP("let s = x; s = 1; y = s"), "name it again with let, or make it a var"},
        {MAP("var s = x; s = at; y = s"), "'s' is f32, but its value is i32"},
        {MAP("var s = (x, x); s = (x, x); y = x"), "var 's' is a tuple"},
        {MAP("let (a, b) = (x, x, x); y = a + b"), "there are 2 names here, for 3 values"},
        // Derivatives.
        {MAP("y = grad(x[at, c], x)"), "grad cannot go through a subscript"},
        {MAP("var s = x; for i in 0..2 { s = s * s }; y = grad(s, x)"), "cannot go through a loop"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_fault(cases[i][0], cases[i][1]);
}

// A part of the body that has an @ comes `count` times, with a number in its place.
static char *repeated(const char *const parts[4], int count) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs("kernel k(x: i32[n], inout y: i32[n]) {\n", out);
    for (int part = 0; part < 4 && parts[part]; part++)
        for (int i = 0; i < (strchr(parts[part], '@') ? count : 1); i++)
            for (const char *at = parts[part]; *at; at++)
                *at == '@' ? fprintf(out, "%d", i) : fputc(*at, out);
    fputs("y[x] += 1 }", out);
    fclose(out);
    return text;
}

static void limits_are_met_from_both_sides(void **state) {
    (void)state;
    static const struct {
        const char *parts[4], *message;
        int most;
    } cases[] = {
        {{"axis a@ = 2\n"}, "limit of 31 axes", 30},
        {{"axis a@ = 2; y[a@] += 1\n"}, "limit of 8 sets of axes", 7},
        {{"axis a = (size(n)", " * size(n) # @\n", ")\n"}, "limit of 256 ops in all", 255},
        {{"for i@ in 0..x {\n", "y[i@] += 1\n", "} # @\n"}, "deeper than the limit of 16", 16},
        {{"var a@ = x\n", "for i in 0..x {\n", "a@ = a@ + i\n", "}\n"}, "limit of 256 vars", 256},
        {{"let a = x\n", "let a = cumsum(a, n) # @\n", "y[a] += 1\n"}, "limit of 8 scans", 8},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char *fits = repeated(cases[i].parts, cases[i].most);
        char *too_much = repeated(cases[i].parts, cases[i].most + 1);
        mslgen_error *error = NULL;
        mslgen_module *module = mslgen_parse(fits, NULL, &error);
        mslgen_source_free(mslgen_emit(module, NULL, &error));
        mslgen_module_free(module);
        assert_ok(error);
        expect_fault(too_much, cases[i].message);
        free(fits);
        free(too_much);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(each_schedule_takes_axes),
        command_test(axes_follow_the_rules),
        command_test(scans_follow_their_reductions),
        command_test(loops_and_tuples_follow_the_rules),
        command_test(launches_are_refused_by_name),
        cmocka_unit_test(kernels_are_refused_with_advice),
        cmocka_unit_test(limits_are_met_from_both_sides),
    };
    return cmocka_run_group_tests_name("axes", tests, NULL, NULL);
}
