#include "tests/support/command.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool set_environment(void) {
    char root[PATH_MAX], build[PATH_MAX], path[4 * PATH_MAX];
    const char *search = getenv("PATH");
    if (!search || !realpath(".", root) || !realpath(BUILD_DIR, build))
        return false;
    if (strncmp(search, build, strlen(build)) != 0) {
        snprintf(path, sizeof path, "%s:%s", build, search);
        setenv("PATH", path, 1);
    }
    // A make that a test starts is not part of the one that started the test.
    static const char *const inherited[] = {"MAKEFLAGS", "MFLAGS", "MAKELEVEL"};
    for (size_t i = 0; i < sizeof inherited / sizeof *inherited; i++)
        unsetenv(inherited[i]);
    return setenv("ROOT", root, 1) == 0 && setenv("BUILT", build, 1) == 0;
}

int enter_scratch(void **state) {
    return set_environment() && make_scratch(state) == 0 ? chdir(*state) : -1;
}

int leave_scratch(void **state) {
    const char *root = getenv("ROOT");
    return root && chdir(root) == 0 ? remove_scratch(state) : -1;
}

void check_script(int status, const char *part, const char *script, const char *file, int line) {
    char *output;
    int found = shell(&output, "%s", script);
    bool printed = *part == '=' ? strcmp(output, part + 1) == 0 : strstr(output, part) != NULL;
    if (found != status || !printed)
        fail_test(file, line, "%s\nwanted status %d and \"%s\", got %d and:\n%.6000s", script,
                  status, part, found, output);
    free(output);
}

void write_string(const char *path, const char *text) { write_whole(path, text, strlen(text)); }
