// Exact arithmetic on elements, by MPFR, and seeded inputs. It takes the formats' shapes from the
// type table and nothing else from the library.
#pragma once

#include "tests/support/support.h"

// clang-format off
#include <stdio.h>
#include <mpfr.h>
// clang-format on

enum { EXACT_BITS = 256 };

#define EACH_TYPE(type) for (mslgen_type type = MSLGEN_BOOL; mslgen_describe_type(type); (type)++)

uint64_t next_random(uint64_t *state);
// Any element, with a leaning to special values, to ordinary sizes and to ties.
uint64_t random_element(mslgen_type type, uint64_t *state);

void exact_decode(mpfr_t value, mslgen_type type, uint64_t bits);
// Asserts that `bits` is what a cast of `value` to the type gives. `what` names the case.
void assert_cast_of(mpfr_t value, mslgen_type type, uint64_t bits, const char *what);
// The place of a float type's last bit, for a finite value of this size.
long exact_step(mslgen_type type, mpfr_t value);
