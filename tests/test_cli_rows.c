// The rules of reductions as a user meets them: through the command and a generated header.
#include "tests/support/command.h"

#include <stdio.h>

typedef struct Case {
    const char *arguments, *output;
} Case;

static void run_cases(const char *device, int status, const Case *cases, size_t count) {
    mslgen_device_close(open_or_skip(device));
    for (size_t i = 0; i < count; i++) {
        char script[1024];
        snprintf(script, sizeof script, "mslgen run --device %s %s", device, cases[i].arguments);
        expect_script(status, cases[i].output, script);
    }
}

static void results_follow_the_rules(void **state) {
    (void)state;
    static const Case cases[] = {
        // Narrow integers widen, and wide ones wrap.
        {"-e 's = sum(x); p = prod(x); d = dot(x, x); h = amax(x)' x=i8:-128,-128,-3",
         "=s = i32[1]: -259\np = i32[1]: -49152\nd = i32[1]: 32777\nh = i8[1]: -3\n"},
        {"-e 's = sum(x); i = argmin(x); l = amin(x)' x=u64:18446744073709551615,2,4294967297,2",
         "=s = u64[1]: 4294967300\ni = u32[1]: 1\nl = u64[1]: 2\n"},
        {"-e 'a = any(x); b = all(x); i = argmax(x); n = sum(i32(x))' x=bool:false,true,true",
         "=a = bool[1]: true\nb = bool[1]: false\ni = u32[1]: 1\nn = i32[1]: 2\n"},
        {"-e 'a = any(x); b = all(x); p = prod(x)' 'x=i32[0]:'",
         "=a = bool[1]: false\nb = bool[1]: true\np = i32[1]: 1\n"},
        {"-e 's = sum(x); h = amax(-x * 0); l = amin(x * 0)' 'x=f16[]:-2048'",
         "=s = f16[]: -2048\nh = f16[]: 0\nl = f16[]: -0\n"},
        // 2048 + 1 + 1 in f16 would stay 2048.
        {"-e 's = sum(x)' x=f16:2048,1,1", "=s = f16[1]: 2050\n"},
        // A reduced value is a row of one.
        {"-e 'a = sum(sum(x)); b = softmax(amax(x)); c = argmax(sum(x)); y = x - mean(sum(x))' "
         "x=f32:1,2",
         "=a = f32[1]: 3\nb = f32[1]: 1\nc = u32[1]: 0\ny = f32[2]: -2, -1\n"},
        // In place, whole or reduced. Names like the schedule's own stay the user's.
        {"-e 'y = row + length; row = row - amin(row); length = sum(y)' row=i32:5,7 length=i32:1",
         "=row = i32[2]: 0, 2\nlength = i32[1]: 14\ny = i32[2]: 6, 8\n"},
        {"-e 'i = argmax(x)' 'x=f8e8m0[2,2]:1,2,8,8' --axis all", "=i = u32[1,1]:\n    2\n"},
        {"\"$ROOT/examples/mx_quantise.kern\" --kernel mxfp4_quantise 'x=f32[2,2]:96,-8,0,3'",
         "=q = f4e2m1[2,2]:\n    6, -0.5,\n    0, 6\ns = f8e8m0[2,1]:\n    16,\n    0.5\n"},
        {"\"$ROOT/examples/layernorm.kern\" x=bf16:1,5 w=bf16:3,4 b=bf16:10 eps=12",
         "=y = bf16[2]: 8.5, 12\nmu = f32[1]: 3\nrstd = f32[1]: 0.25\n"},
    };
    run_cases("cpu", 0, cases, COUNT(cases));
    run_cases("sim:metal:apple7", 0, cases, COUNT(cases));
}

static void lengths_of_doubles_neither_overflow_nor_underflow(void **state) {
    (void)state;
    static const Case cases[] = {
        {"-e 'm = magnitude(x) == 5 * u; n = normalize(x)' "
         "'x=f64[2,2]:0x3p1020,0x4p1020,0x3p-1074,0x4p-1074' 'u=f64[2,1]:0x1p1020,0x1p-1074'",
         "=m = bool[2,2]:\n    true, true,\n    true, true\nn = f64[2,2]:\n    0.6, 0.8,\n"
         "    0.6, 0.8\n"},
    };
    run_cases("cpu", 0, cases, COUNT(cases));
    run_cases("sim:hip", 0, cases, COUNT(cases));
}

static void faults_are_named(void **state) {
    (void)state;
    static const Case cases[] = {
        {"-e 'y = amax(x)' 'x=f32[3,0]:'", "the rows are empty"},
        {"-e 'y = argmin(x)' 'x=u8[0,2]:' --axis 0", "the rows are empty"},
        {"-e 'y = sum(x)' 'x=f32[1,2]:1,2' --axis 2", "the axis is out of range"},
        {"-e 'y = sum(x)' 'x=f32[1,2]:1,2' --axis -3", "the axis is out of range"},
        {"-e 'y = dot(a, b)' a=f32:1,2 b=f32:1,2,3", "do not broadcast"},
        {"-e 'x = sum(x)' x=f32:1,2", "must have size 1 on the reduced axis"},
        {"deep.kern x=f32:1", "more than the limit of 256 reductions"},
    };
    write_string("deep.kern", "fn a(x) = x - mean(x)\nfn b(x) = a(a(a(a(x))))\n"
                              "fn c(x) = b(b(b(b(x))))\nfn d(x) = c(c(c(c(x))))\n"
                              "kernel k(x: f32) -> (y: f32) { y = a(d(d(d(d(x))))) }\n");
    run_cases("cpu", 1, cases, COUNT(cases));
    run_cases("sim:metal:mac2", 1, cases, COUNT(cases));
}

// Nothing is launched, so the tensors can be larger than any memory.
static const char planning[] =
    "#include \"rows.h\"\n"
    "#include <stdio.h>\n"
    "static void show(int64_t rows, int64_t length, int axis, uint32_t most_threads) {\n"
    "    int64_t shape[] = {rows, length}, reduced[] = {axis ? rows : 1, axis ? 1 : length};\n"
    "    mslgen_view x = {(void *)16, 2, shape, NULL, 0, 0};\n"
    "    mslgen_view i = {(void *)((uintptr_t)1 << 50), 2, reduced, NULL, 0, 0};\n"
    "    mslgen_dispatch d;\n"
    "    memset(&d, 0, sizeof d);\n"
    "    d.has_axis = true, d.axis = axis, d.most_threads = most_threads;\n"
    "    while (expr_f32_plan(&d, x, i)) {\n"
    "        bool fits = (uint64_t)d.groups[0] * d.threads >> 32 == 0 && d.groups[1] < 65536 &&\n"
    "                    (!most_threads || d.threads <= most_threads);\n"
    "        printf(\"%s%s \", d.entry_name + 9, fits ? \"\" : \" (too large)\");\n"
    "    }\n"
    "    puts(d.error ? d.error : \"done\");\n"
    "}\n"
    "int main(void) {\n"
    "    const int64_t huge = (int64_t)1 << 32;\n"
    "    show(1000, 3, 1, 0), show(1000, 4096, 1, 0), show(1000, 4096, 1, 100);\n"
    "    show(1000, 33, 1, 0), show(4096, 1000, 0, 0), show(0, 5, 1, 0);\n"
    "    show(1, huge, 1, 0), show(2 * huge, 3, 1, 0), show(1, huge + 4, 1, 0);\n"
    "    show(4096, 999, 0, 0), show(1 << 20, 3, 0, 0), show(1 << 12, huge, 1, 0);\n"
    "    return 0;\n"
    "}\n";

static void a_header_plans_every_regime(void **state) {
    (void)state;
    write_string("plan.c", planning);
    expect_script(
        0,
        "=short done\nheld done\nlong done\nragged done\ncolumns columns done\n"
        "done\nlong long done\nwide done\n"
        "an index is u32, so argmax and argmin take rows of at most 2^32 elements\n"
        "columns columns done\nstrided strided done\nwide done\n",
        "set -e\n"
        "mslgen emit -e 'i = argmax(x)' --type f32 --target cuda -o r.cu --header rows.h\n"
        "cc -O2 -std=c99 -Wall -Wextra -pedantic -Werror plan.c -o plan\n"
        "c++ -x c++ -std=c++11 -Wall -Wextra -pedantic -Werror -fsyntax-only plan.c\n"
        "./plan\n");
}

static void a_dispatch_serves_launch_after_launch(void **state) {
    (void)state;
    write_string("plan.c",
                 "#include \"a/k.h\"\n#include <stdio.h>\n"
                 "int main(void) {\n"
                 "    int64_t shape[] = {4, 8};\n"
                 "    mslgen_view x = {(void *)16, 2, shape}, y = {(void *)4096, 2, shape};\n"
                 "    mslgen_dispatch d = {0};\n"
                 "    for (int launch = 0; launch < 5; launch++) {\n"
                 "        d.axis = launch == 1, d.reserved[7] = launch == 2;\n"
                 "        int count = 0;\n"
                 "        while (expr_f32_plan(&d, x, y))\n"
                 "            count++;\n"
                 "        printf(\"%d %.10s\\n\", count, d.error ? d.error : \"done\");\n"
                 "    }\n"
                 "}\n");
    expect_script(0, "=1 done\n0 'axis' nee\n0 'reserved'\n1 done\n1 done\n",
                  "set -e; mkdir a b\n"
                  "mslgen emit -e 'y = softmax(x)' --target cuda --header a/k.h\n"
                  "mslgen emit -e 'y = x' --type f16 --target cuda --header b/k.h\n"
                  "cc -include a/k.h plan.c -o plan; ./plan");
    expect_script(1, "k_source", "cc -include b/k.h plan.c -o plan");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(results_follow_the_rules),
        command_test(lengths_of_doubles_neither_overflow_nor_underflow),
        command_test(faults_are_named),
        command_test(a_header_plans_every_regime),
        command_test(a_dispatch_serves_launch_after_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
