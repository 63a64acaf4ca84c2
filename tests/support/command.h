// Running the command as a user does. The working folder is a scratch one, mslgen is on the PATH,
// $ROOT is the project and $BUILT its build folder.
#pragma once

#include "tests/support/support.h"

// cmocka set-up and tear-down.
int enter_scratch(void **state);
int leave_scratch(void **state);
#define command_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

// Asserts a script's exit status, and that it prints `part`. A part that starts with '=' is all
// that it may print.
#define expect_script(status, part, script) check_script(status, part, script, __FILE__, __LINE__)
#define expect_success(script) expect_script(0, "", "set -e\n" script)
void check_script(int status, const char *part, const char *script, const char *file, int line);

void write_string(const char *path, const char *text);
