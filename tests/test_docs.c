// Runs the ```console blocks of README.md and docs/*.md. A line that starts with "$ " is a
// command, which a final backslash continues, and what follows is all that it prints; "..." stands
// for any text. A command must succeed, unless its output shows an error.
//
// A page's commands share a scratch folder that holds a copy of examples/ and a link to build/.
#include "tests/support/command.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool matches(const char *pattern, const char *text) {
    const char *gap = NULL, *resume = NULL;
    while (*text || *pattern) {
        if (strncmp(pattern, "...", 3) == 0) {
            gap = pattern += 3;
            resume = text;
        } else if (*pattern == *text) {
            pattern++, text++;
        } else if (gap && *resume) {
            pattern = gap;
            text = ++resume;
        } else {
            return false;
        }
    }
    return true;
}

static void test_matching(void **state) {
    (void)state;
    assert_true(matches("a\n...\nd ... f\n", "a\nb\nc\nd e f\n"));
    assert_false(matches("a\n", "a\nb\n"));
    assert_false(matches("a\n...\nd\n", "a\nb\nc\n"));
}

static const char *next_line(const char *line) {
    line += strcspn(line, "\n");
    return *line ? line + 1 : line;
}

// Returns where the next command, or the block's end, starts.
static const char *run_example(const char *page, const char *command) {
    const char *shown = next_line(command);
    while (*shown && shown[-2] == '\\')
        shown = next_line(shown);
    const char *end = shown;
    while (*end && strncmp(end, "$ ", 2) != 0 && strncmp(end, "```", 3) != 0)
        end = next_line(end);
    char *wanted = strndup(shown, end - shown), *output;
    int status = shell(&output, "%.*s", (int)(shown - command - 2), command + 2);
    if (status && strstr(output, "libclang"))
        skip_without("libclang");
    if (!matches(wanted, output) || (status != 0) != (strstr(wanted, "error: ") != NULL))
        fail_msg("%s: %.*sshows:\n%sbut gave status %d and:\n%.4000s", page, (int)(shown - command),
                 command, wanted, status, output);
    free(wanted);
    free(output);
    return end;
}

static void test_page(void **state) {
    const char *page = *state;
    char *text = read_whole(page, NULL);
    *state = NULL;
    if (strstr(text, "sim:") && strstr(text, "```console\n"))
        mslgen_device_close(open_or_skip("sim:metal:apple7"));
    assert_int_equal(enter_scratch(state), 0);
    expect_success("cp -R \"$ROOT/examples\" .; ln -s \"$BUILT\" build");
    for (const char *at = text; (at = strstr(at, "```console\n"));) {
        at = next_line(at);
        if (strncmp(at, "$ ", 2) != 0)
            fail_msg("%s: a console block starts with no command: %.60s", page, at);
        while (strncmp(at, "$ ", 2) == 0)
            at = run_example(page, at);
    }
    free(text);
}

static int leave_page(void **state) { return *state ? leave_scratch(state) : 0; }

static void test_the_readmes_program(void **state) {
    (void)state;
    expect_script(0, "=5 13\n",
                  "awk '/^```$/ && on { exit } on; /^```c$/ { on = 1 }' \"$ROOT/README.md\" > a.c\n"
                  "test $(wc -l < a.c) -le 32 &&\n"
                  "${CC:-cc} $CFLAGS -std=c11 -Wall -Wextra -Werror -I\"$ROOT/include\" a.c \\\n"
                  "    \"$BUILT/libmslgen.a\" $LDFLAGS -lm -ldl -lpthread && ./a.out");
}

int main(void) {
    glob_t pages;
    if (glob("README.md", 0, NULL, &pages) != 0 ||
        glob("docs/*.md", GLOB_APPEND, NULL, &pages) != 0)
        return 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_matching),
                                       command_test(test_the_readmes_program)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        char *path = pages.gl_pathv[i];
        const struct CMUnitTest page[] = {{path, test_page, NULL, leave_page, path}};
        failures += cmocka_run_group_tests(page, NULL, NULL);
    }
    globfree(&pages);
    return failures != 0;
}
