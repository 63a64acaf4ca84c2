// What the test programs share. They run from the project's root.
#pragma once

#include "mslgen.h"

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <cmocka.h>
// clang-format on

// cmocka's fail() would hide the library's.
#undef fail
#undef fail_msg
#define fail_msg(...) fail_test(__FILE__, __LINE__, __VA_ARGS__)
_Noreturn void fail_test(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MSLGEN BUILD_DIR "/mslgen"

// A test whose *state is a text, such as the name of a device.
#define test_with(test, text)                                                                      \
    { #test " " text, test, NULL, NULL, (void *)(text) }

#define assert_ok(error)                                                                           \
    do {                                                                                           \
        if (error)                                                                                 \
            fail_msg("%s", mslgen_error_message(error));                                           \
    } while (0)

#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);

// Asserts that *error has this status and holds `part`, then clears it.
#define assert_error(error, status, part) check_error(error, status, part, __FILE__, __LINE__)
void check_error(mslgen_error **error, mslgen_status status, const char *part, const char *file,
                 int line);

// A missing toolchain: a visible skip for a user, and a failure where CI is set.
_Noreturn void skip_without(const char *toolchain);

void skip_without_libclang(void);

// The same sequence in every run.
uint64_t random_bits(void);

// A simulator that lacks its compiler counts as a missing toolchain. A missing GPU is a skip.
mslgen_device *open_or_skip(const char *name);

// Runs a shell command. Returns its exit status, and in *output (to free) all that it printed.
int shell(char **output, const char *format, ...) __attribute__((format(printf, 2, 3)));

// The caller frees the result. `size` may be NULL.
char *read_whole(const char *path, size_t *size);
void write_whole(const char *path, const void *bytes, size_t size);

// cmocka set-up and tear-down: *state is the path of a new, empty folder.
int make_scratch(void **state);
int remove_scratch(void **state);
