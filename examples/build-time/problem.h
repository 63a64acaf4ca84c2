// What both hosts compute: a blend of two matrices, first as they are, then with b transposed.
// One block of memory holds a, b and y.
#pragma once

#include <stdint.h>
#include <stdio.h>

enum { SIDE = 100, AREA = SIDE * SIDE, A = 0, B = AREA, Y = 2 * AREA, FLOATS = 3 * AREA };

static const float weight = 0.25F;
static const int64_t shape[] = {SIDE, SIDE};
static const int64_t layouts[2][2] = {{SIDE, 1}, {1, SIDE}}; // b's strides

static inline void fill(float *data) {
    for (int i = 0; i < AREA; i++) {
        data[A + i] = (float)i;
        data[B + i] = (float)(-4 * i);
        data[Y + i] = 0.125F;
    }
}

// These values need no rounding, so the result must be exact.
static inline int count_wrong(const float *data, const int64_t *strides, const char *entry) {
    int wrong = 0;
    for (int i = 0; i < AREA; i++) {
        float b = data[B + i / SIDE * strides[0] + i % SIDE * strides[1]];
        wrong += data[Y + i] != 0.75F * data[A + i] + 0.25F * b;
    }
    printf("%s: %d wrong\n", entry, wrong);
    return wrong;
}
