// Matrix products and block scaling through the command, and their planner in a header.
#include "tests/support/command.h"

#include <stdio.h>

// In `arguments`, $(rep N X) is N values X. What is printed counts as one line.
static void expect_run(const char *simulator, const char *arguments, const char *printed) {
    for (int i = 0; i < 2; i++) {
        char script[600];
        snprintf(script, sizeof script,
                 "set -f; rep() { seq $1 | sed \"s/.*/$2/\" | paste -sd, -; }\n"
                 "echo $(mslgen run --device %s %s)",
                 i ? simulator : "cpu", arguments);
        expect_script(0, printed, script);
    }
}

// The largest scale overflows in 6 * s, as `scaled` says, and not on the way to 0.5 * s.
static void extreme_scales_give_what_scaled_does(void **state) {
    (void)state;
    expect_run("sim:hip",
               "-e 'y = matmul_t(x, scaled(w, s))' x=bf16[1,32]:$(rep 32 0x1p-129) "
               "w=f4e2m1[3,32]:$(rep 32 0.5),$(rep 32 6),$(rep 32 0) "
               "s=f8e8m0[3,1]:0x1p127,0x1p127,nan",
               "=y = f32[1,3]: 4, inf, nan\n");
    expect_run("sim:hip",
               "-e 'y = matmul_t(x, scaled(w, s))' x=bf16[1,32]:$(rep 32 0x1p127) "
               "w=f4e2m1[1,32]:$(rep 32 6) s=f8e8m0[1,1]:0x1p-127",
               "=y = f32[1,1]: 192\n");
    expect_run("sim:hip",
               "-e 'y = matmul_t(x, scaled(w, s)) * 0x1p40' x=bf16[1,32]:$(rep 32 0x1p-133) "
               "w=f4e2m1[1,32]:$(rep 32 0.5) s=f8e8m0[1,1]:0x1p93",
               "=y = f32[1,1]: 16\n");
}

// The names are some that the entries use too.
static void operands_may_be_one_tensor_and_join_the_epilogue(void **state) {
    (void)state;
    expect_run("sim:metal",
               "-e 'let p = matmul_t(product, product); left = p + depth * product; sums = p > 5' "
               "product=i32[2,2]:1,2,3,4 depth=3",
               "=left = i32[2,2]: 8, 17, 20, 37 sums = bool[2,2]: false, true, true, true\n");
}

static void packed_outputs_need_rows_of_whole_bytes(void **state) {
    (void)state;
    expect_run("sim:hip", "-e 'y = f4e2m1(matmul(a, b))' a=f32[3,1]:1,2,6 b=f32[1,2]:1,-0.5",
               "=y = f4e2m1[3,2]: 1, -0.5, 2, -1, 6, -3\n");
    expect_script(
        1, "fill whole bytes; pad N",
        "mslgen run --device cpu -e 'y = f4e2m1(matmul(a, b))' a=f32[2,1]:1,2 b=f32[1,1]:1");
}

static void what_makes_no_sense_is_refused(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"'y = matmul(a, b)' a=f32:1,2 b=f32[2,1]", "(f32[2]): a matrix needs rank 2"},
        {"'y = matmul(a, b)' a=f32[2,3] b=f32[4,3]", "(f32[4, 3]): the inner sizes differ"},
        {"'y = matmul_t(a, b)' a=f32[2,3] b=f32[3,4]", "for [.., K, N] use matmul"},
        {"'y = matmul(a, b)' a=f32[2,1,1] b=f32[3,1,1]", "the batch axes"},
        {"'y = matmul(a, b) + c' a=f32[2,1] b=f32[1,3] c=f32[2]", "must broadcast to its shape"},
        {"'y = matmul(a, b) + c' a=f32[2,1] b=f32[1,3] c=f32[2,2,3]", "must broadcast"},
        {"'c = matmul(a, b) + c' a=f32[2,1] b=f32[1,3] c=f32[3]", "the product's shape"},
        {"'a = matmul(a, b)' a=f32[1,1] b=f32[1,1]", "'a' is an inout"},
        {"'y = matmul(2.0, b)' b=f32[1,1]", "needs a tensor"},
        {"'y = matmul(-a, b)' a=f32[2] b=f32[2,1]", "(f32[2]): a matrix needs rank 2"},
        {"'y = matmul(-a, b)' a=f32[2,1] b=f32[4,3]", "(f32[4, 3]): the inner sizes differ"},
        {"'y = matmul(a * c, b)' a=f32[2,3] b=f32[3,1] c=f32[2]", "do not broadcast"},
        {"'y = matmul(-a, b) + c' a=f32[1,1] b=f32[1,3] c=f32[2,3]", "must broadcast"},
        {"'y = scaled(-x, s)' x=f4e2m1[32] s=f8e8m0[1]", "must be input tensors"},
        {"'y = matmul(a, b)' a=bool[1,1] b=bool[1,1]", "bool"},
        {"'y = scaled(x, s)' x=f4e2m1[2,64] s=f8e8m0[2,4]", "scales of [.., K / 32]"},
        {"'y = scaled(x, s)' x=f4e2m1[2,40] s=f8e4m3[2,2]", "a multiple of 16"},
        {"'y = scaled(x, s)' x=f4e2m1[32] s=f32[1]", "not f32"},
        {"'y = matmul_t(a, scaled(x, s))' a=f32[1,32] x=f4e2m1[2,32] s=f8e8m0[1,1]", "K / 32"},
        {"'y = scaled(x, s) + f32(s)' x=f4e2m1[32] s=f8e8m0[1]", "'s' holds block scales"},
        {"'y = sum(scaled(x, s))' x=f4e2m1[32] s=f8e8m0[1]", "split the kernel"},
        {"'y = sort(a) + scaled(x, s)' a=f32[32] x=f4e2m1[32] s=f8e8m0[1]", "split the kernel"},
        {"'y = matmul(a, a) + scaled(x, s)' a=f32[32,32] x=f4e2m1[32] s=f8e8m0[1]", "split the"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        char script[200];
        snprintf(script, sizeof script, "set -f; mslgen bench --device cpu -e %s", rows[i][0]);
        expect_script(1, rows[i][1], script);
    }
}

// 0x32 holds 1 and then 1.5, and a scale of 128 is 2.
static void the_mxfp4_example_reads_a_checkpoint(void **state) {
    (void)state;
    expect_success("mslgen run --device cpu -e 'blocks = a + u8(0x32)' --out weights "
                   "'a=u8[1,1,16]:0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0'\n"
                   "mslgen run --device cpu -e 'scales = a' --out scales 'a=u8[1,1]:128'");
    expect_run("sim:metal",
               "\"$ROOT/examples/linear_mxfp4.kern\" --in weights --in scales "
               "--bind w=blocks:f4e2m1:1x32 --bind s=scales:f8e8m0:1x1 "
               "x=bf16[1,32]:$(rep 32 1) bias=bf16:0.5",
               "=y = bf16[1,1]: 80.5\n");
}

static void the_header_plans_as_c_and_cpp(void **state) {
    (void)state;
    write_string("k.kern", "kernel product(a: f16, b: f16) -> (y: f16) { y = matmul(a, b) }\n"
                           "kernel widen(x: f4e2m1, s: f8e8m0) -> (y: f32) { y = scaled(x, s) }\n"
                           "kernel gated(a: f16, b: i8) -> (y: f16) { y = matmul_t(-a, f16(b)) }\n"
                           "kernel copy(x: f32) -> (y: f32) { y = x }\n");
    write_string(
        "plan.c",
        "#include \"k.h\"\n#include <stdio.h>\n"
        "static void plan(int64_t batch, int64_t m, int64_t n, int64_t k) {\n"
        "    static mslgen_dispatch dispatch;\n"
        "    const int64_t left[] = {batch, m, k}, right[] = {k, n}, out[] = {batch, m, n};\n"
        "    mslgen_view a = {(void *)16, 3, left, NULL, 0, 0};\n"
        "    mslgen_view b = {(void *)16, 2, right, NULL, 0, 0};\n"
        "    mslgen_view y = {(void *)((uintptr_t)1 << 44), 3, out, NULL, 0, 0};\n"
        "    memset(&dispatch, 0, sizeof dispatch);\n"
        "    while (product_plan(&dispatch, a, b, y))\n"
        "        printf(\"%s %ux%u\\n\", dispatch.entry_name, dispatch.groups[0], "
        "dispatch.groups[1]);\n"
        "}\n"
        "int main(void) {\n"
        "    plan(1, 1, 256, 64);\n"
        "    plan(129, 1, 256, 64);\n"
        "    plan(1, 32, 1, 64);\n"
        "    plan(1, 4096, 4096, 4096);\n"
        "    plan(1, 16, 16, 1 << 20);\n"
        "    plan(1, (int64_t)1 << 33, 9, 64);\n"
        "    return !k_source[0];\n"
        "}\n");
    expect_script(0,
                  "=product_row_turned 1x1\nproduct_small_turned 20x1\nproduct_row 1x1\n"
                  "product_tiled_turned 1024x1\nproduct_small_turned 1x512\nproduct_gather "
                  "16x1\nproduct_medium_turned 2097152x64\n",
                  "set -e\n"
                  "mslgen emit k.kern --target cuda -o k.cu --header k.h --manifest k.json\n"
                  "cc -std=c99 -Wall -Wextra -pedantic -Werror plan.c -o plan\n"
                  "c++ -x c++ -std=c++11 -Wall -Wextra -pedantic -Werror -fsyntax-only plan.c\n"
                  "./plan\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(extreme_scales_give_what_scaled_does),
        command_test(operands_may_be_one_tensor_and_join_the_epilogue),
        command_test(packed_outputs_need_rows_of_whole_bytes),
        command_test(what_makes_no_sense_is_refused),
        command_test(the_mxfp4_example_reads_a_checkpoint),
        command_test(the_header_plans_as_c_and_cpp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
