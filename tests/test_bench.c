// The benchmark harness, on cpu at a tiny scale. Nothing here looks at a time.
#include "tests/support/command.h"

static int enter_with_library(void **state) {
    if (enter_scratch(state) != 0)
        return -1;
    write_string("bench",
                 "set -- \"$@\" --library \"$BUILT\"/libmslgen.[sd]*[ob] --device cpu\n"
                 "PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=\"$ROOT/bench\" exec python3 \"$@\"\n");
    return 0;
}
#define bench_test(test) cmocka_unit_test_setup_teardown(test, enter_with_library, leave_scratch)

// A sanitized library cannot be loaded into a Python that was built without the sanitizer.
static void need_plain_build(void) {
    if (shell(NULL, "nm \"$BUILT/libmslgen.a\" | grep -q '__[at]san_init'") == 0)
        skip();
}

static void test_every_workload_is_right(void **state) {
    (void)state;
    need_plain_build();
    expect_success("tables=$(cd \"$ROOT/bench/workloads\" && ls *.py | sed 's/.py$//')\n"
                   "sh bench \"$ROOT/bench/run.py\" $tables --scale 1e-6 --json run.json > table\n"
                   "cat table; test $(grep -c ' ok$' table) -ge 20\n"
                   "cp \"$ROOT/docs/performance.md\" page.md\n"
                   "python3 \"$ROOT/bench/report.py\" run.json --page page.md\n"
                   "test $(grep -c '| ok |$' page.md) = $(grep -c ' ok$' table)\n"
                   "grep -q '^## Method' page.md\n"
                   "python3 -c 'import xml.dom.minidom as x; x.parse(\"page.svg\")'\n"
                   "grep -q '>swiglu bf16<' page.svg");
}

// Each fault strikes only the large launch, and only its last element.
static void test_the_check_can_fail(void **state) {
    (void)state;
    need_plain_build();
    write_string("faulty.py", "import sys, run\n"
                              "fault, make = sys.argv.pop(1), run.random_job\n"
                              "def faulty(*args):\n"
                              "    job = make(*args)\n"
                              "    launch, y = job.launch, job.outputs['y'].buffer\n"
                              "    def wrong():\n"
                              "        before = y.read(y.size - 2, 2)\n"
                              "        launch()\n"
                              "        last = int.from_bytes(y.read(y.size - 2, 2), 'little')\n"
                              "        nudged = (last + 3).to_bytes(2, 'little')\n"
                              "        y.write(y.size - 2, before if fault == 'skip' else nudged)\n"
                              "    job.launch = wrong\n"
                              "    return job\n"
                              "run.random_job = faulty\n"
                              "sys.exit(run.main())\n");
    expect_script(1, "y has nan where cpu has", "sh bench faulty.py skip 'exp bf16'");
    expect_script(1, "WRONG", "sh bench faulty.py nudge 'exp bf16'");
    expect_script(1, "WRONG", "sh bench faulty.py nudge permutation");
}

int main(void) {
    const struct CMUnitTest tests[] = {bench_test(test_every_workload_is_right),
                                       bench_test(test_the_check_can_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
