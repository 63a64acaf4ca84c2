// What is emitted for a kernel that names its axes: its text, its header and its planner.
#include "tests/support/command.h"

#include <string.h>

static const char embed[] =
    "kernel k(t: f32[v, d], ids: i32[n], scalar more: i32) -> (y: f32[i = size(n) + more, d]) {\n"
    "    y = t[ids[i], d]\n}\n";

static mslgen_source *emit(const char *text, mslgen_emit_options options) {
    mslgen_error *error = NULL;
    mslgen_module *module = mslgen_parse(text, NULL, &error);
    options.target = "cuda";
    mslgen_source *source = mslgen_emit(module, &options, &error);
    mslgen_module_free(module);
    assert_ok(error);
    return source;
}

// ---- Text ---------------------------------------------------------------------------------------

#define MAP(body) "kernel k(x: f32[r, c], at: i32[r]) -> (y: f32[r, c]) { y = " body " }"

// How often `part` is in the function that starts at `name`.
static int count_in(const char *kernel, const char *name, const char *part) {
    mslgen_source *source = emit(kernel, (mslgen_emit_options){0});
    const char *at = strstr(mslgen_describe_source(source)->text, name);
    assert_non_null(at);
    int count = 0;
    for (const char *end = strstr(at, "\n}\n"); (at = strstr(at + 1, part)) && at < end;)
        count++;
    mslgen_source_free(source);
    return count;
}

static void only_needed_bounds_are_tested(void **state) {
    (void)state;
    static const struct {
        const char *kernel;
        int tests;
    } cases[] = {
        {MAP("x[size(r) - 1 - r, c // 2]"), 0},
        {MAP("x[r, (c + at) % size(c)]"), 0},
        {MAP("x[r, c + 1]"), 1},
        {MAP("x[at, c]"), 1},
        {MAP("x[at, c - 1]"), 2},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(count_in(cases[i].kernel, " k_element(", " < r_size") +
                             count_in(cases[i].kernel, " k_element(", " < c_size"),
                         cases[i].tests);
}

// The vendors' compilers turn an unsigned division by a constant into a product.
static void a_positive_index_needs_no_division(void **state) {
    (void)state;
    static const char by_sizes[] = MAP("x[r // size(c), c % size(r)] + x[r // 4, c % 8]");
    assert_int_equal(count_in(by_sizes, " k_element(", " / "), 0);
    assert_int_equal(count_in(by_sizes, " k_element(", " % "), 0);
    assert_int_equal(count_in(by_sizes, " k_element(", "mslgen_"), 0);
    assert_int_equal(count_in(MAP("x[r, c // 3]"), " k_element(", " / 3u"), 1);
    assert_int_equal(count_in(by_sizes, " k_element(", " < 0"), 0);
    assert_int_equal(count_in(MAP("x[r, at // 3]"), " k_element(", " < 0"), 1);
}

static void subscripts_that_step_by_one_are_wide(void **state) {
    (void)state;
    static const char kernel[] = MAP("x[at, c] + x[r - 1, size(c) - 1 - c]");
    assert_int_equal(count_in(kernel, " k_run(", "mslgen_read<float, 4>"), 2);
    assert_int_equal(count_in(kernel, " k_run(", "mslgen_write<float, 4>"), 1);
    assert_int_equal(count_in(kernel, " k_run(", " x["), 0);
}

static void each_stage_can_be_dumped(void **state) {
    (void)state;
    static const char *const parts[] = {
        [MSLGEN_AFTER_PARSE] = "load t",      [MSLGEN_AFTER_CHECK] = "= subscript ",
        [MSLGEN_AFTER_GRAD] = "= subscript ", [MSLGEN_AFTER_WIDEN] = "= store ",
        [MSLGEN_AFTER_SPLIT] = "= read ",     [MSLGEN_AFTER_LOWER] = "as mslgen_read<float, 4>",
        [MSLGEN_AFTER_SCHEDULE] = "k_strided"};
    for (size_t stage = MSLGEN_AFTER_PARSE; stage < COUNT(parts); stage++) {
        mslgen_source *source = emit(embed, (mslgen_emit_options){.dump = (mslgen_stage)stage});
        assert_contains(mslgen_describe_source(source)->text, parts[stage]);
        mslgen_source_free(source);
    }
}

// ---- Planning -----------------------------------------------------------------------------------

static _Alignas(16) char memory[3][1 << 16];

#define VIEW(number, ...)                                                                          \
    {                                                                                              \
        memory[number], COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]) { __VA_ARGS__ }             \
    }

// The one entry that a launch takes, or its error.
static void expect_plan(const mslgen_source *source, const mslgen_view *views, size_t count,
                        const mslgen_value *scalar, const char *wanted) {
    mslgen_dispatch d = {0};
    bool is_planned = mslgen_source_plan(source, 0, views, count, scalar, scalar != NULL, &d);
    assert_string_equal(is_planned ? d.entry_name : d.error, wanted);
    assert_false(is_planned &&
                 mslgen_source_plan(source, 0, views, count, scalar, scalar != NULL, &d));
}

static void permuting_gets_the_elementwise_entries(void **state) {
    (void)state;
    mslgen_source *source =
        emit("kernel k(x: f32[i, j]) -> (y: f32[j, i]) { y = x[i, j] }", (mslgen_emit_options){0});
    assert_string_equal(mslgen_describe_source(source)->instances[0]->schedule, "map");
    expect_plan(source, (mslgen_view[]){VIEW(0, 64, 128), VIEW(1, 128, 64)}, 2, NULL, "k_tiled");
    expect_plan(source, (mslgen_view[]){VIEW(0, 1, 1001), VIEW(1, 1001, 1)}, 2, NULL, "k_flat");
    mslgen_source_free(source);
}

static void the_planner_picks_entries_and_shapes(void **state) {
    (void)state;
    mslgen_source *source = emit(embed, (mslgen_emit_options){0});
    const mslgen_signature *signature = mslgen_describe_source(source)->instances[0]->signature;
    assert_string_equal(signature->params[3]->axes, "i, d");
    assert_null(signature->params[2]->axes);

    mslgen_value more = {.i32 = 2};
    expect_plan(source, (mslgen_view[]){VIEW(0, 9, 8), VIEW(1, 3), VIEW(2, 5, 8)}, 3, &more,
                "k_runs");
    expect_plan(source, (mslgen_view[]){VIEW(0, 9, 7), VIEW(1, 3), VIEW(2, 5, 7)}, 3, &more,
                "k_strided");
    expect_plan(source, (mslgen_view[]){VIEW(0, 9, 8), VIEW(1, 3), VIEW(2, 4, 8)}, 3, &more,
                "axis 'i' works out to 5, but has size 4 in 'y'");

    const mslgen_view views[] = {VIEW(0, 9, 8), VIEW(1, 3), {0}};
    mslgen_dispatch d = {0};
    mslgen_shape shape;
    assert_true(mslgen_source_shape(source, 0, views, 3, &more, 1, 2, &shape, &d));
    assert_true(shape.rank == 2 && shape.sizes[0] == 5 && shape.sizes[1] == 8);
    more.i32 = -4;
    assert_false(mslgen_source_shape(source, 0, views, 3, &more, 1, 2, &shape, &d));
    assert_string_equal(d.error, "the size of axis 'i' works out to -1");
    assert_false(mslgen_source_shape(source, 0, views, 3, &more, 1, 3, &shape, &d));
    assert_contains(d.error, "binding");
    mslgen_source_free(source);
}

static void an_output_may_size_its_own_axis(void **state) {
    (void)state;
    mslgen_source *source =
        emit("kernel k(x: f32[n]) -> (y: f32[m]) { y = x[m // 2] }", (mslgen_emit_options){0});
    expect_plan(source, (mslgen_view[]){VIEW(0, 3), VIEW(1, 7)}, 2, NULL, "k_strided");
    mslgen_source_free(source);
}

static void a_header_plans_and_gives_shapes(void **state) {
    (void)state;
    write_string("k.kern", embed);
    write_string("rows.kern", "kernel rows(x: f32) -> (y: f32) { y = sum(x) }");
    write_string("host.c",
                 "#include \"k.h\"\n#include <stdio.h>\n"
                 "int main(void) {\n"
                 "static mslgen_dispatch d; static double memory[3][64];\n"
                 "int64_t of_t[] = {9, 7}, of_ids[] = {3}, shape[8];\n"
                 "mslgen_view t = {memory[0], 2, of_t}, ids = {memory[1], 1, of_ids};\n"
                 "mslgen_view y = {memory[2], k_shape(&d, k_binding_y, shape, t, ids, 2), shape};\n"
                 "printf(\"%d: %d %d\\n\", y.rank, (int)shape[0], (int)shape[1]);\n"
                 "for (int more = 2; more < 4; more++) {\n"
                 "    while (k_plan(&d, t, ids, more, y)) puts(d.entry_name);\n"
                 "    puts(d.error ? d.error : \"planned\");\n}\n"
                 "if (k_shape(&d, k_binding_y, shape, ids, ids, 2) < 0) puts(d.error);\n"
                 "y.rank = rows_shape(&d, rows_binding_y, shape, t);\n"
                 "printf(\"%d: %d %d\\n\", y.rank, (int)shape[0], (int)shape[1]);\n}\n");
    expect_success("mslgen emit k.kern rows.kern --target metal --header k.h --manifest k.json\n"
                   "grep -q '\"axes\": \"i, d\"' k.json\n"
                   "cc -std=c11 -Wall -Werror host.c -o c; c++ -Wall -Werror -x c++ host.c -o cpp\n"
                   "./c > out; ./cpp | cmp - out");
    expect_script(0,
                  "=2: 5 7\nk_strided\nplanned\naxis 'i' works out to 6, but has size 5 in 'y'\n"
                  "'t' has rank 1, but must have 2\n2: 9 1\n",
                  "cat out");
    expect_script(1, "cannot be a function of values",
                  "mslgen emit k.kern --target metal --functions");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_needed_bounds_are_tested),
        cmocka_unit_test(a_positive_index_needs_no_division),
        cmocka_unit_test(subscripts_that_step_by_one_are_wide),
        cmocka_unit_test(each_stage_can_be_dumped),
        cmocka_unit_test(permuting_gets_the_elementwise_entries),
        cmocka_unit_test(the_planner_picks_entries_and_shapes),
        cmocka_unit_test(an_output_may_size_its_own_axis),
        command_test(a_header_plans_and_gives_shapes),
    };
    return cmocka_run_group_tests_name("axes_source", tests, NULL, NULL);
}
