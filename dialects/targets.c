#include "dialects/targets.h"

#include "ir/base/suggest.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const struct Matrices metal_matrices, cuda_matrices, hip_matrices;

// clang-format off
static const struct {
    const char *name;
    Target target;
} families[] = {
    // Of 31 buffers, one is the block.
    [LANGUAGE_METAL] = {"metal", {.extension = "metal", .flushes_subnormals = true, .most_tensors = 30,
                                  .group_threads = 256, .group_bytes = 32 << 10, .cores = 40, .matrices = &metal_matrices}},
    [LANGUAGE_CUDA] = {"cuda", {.extension = "cu", .has_measured_estimates = true, .addressed = true,
                                .group_threads = 128, .group_bytes = 48 << 10, .cores = 132, .matrices = &cuda_matrices}},
    [LANGUAGE_HIP] = {"hip", {.extension = "hip", .addressed = true, .group_threads = 256,
                              .group_bytes = 64 << 10, .cores = 304, .matrices = &hip_matrices}},
};

// Each row is some architectures that are alike. The first of a family's first row is its default.
static const struct {
    Language language;
    const char *archs;
    int level; // the MSL version times 100; for CUDA it becomes the number in sm_NN
    int simd_width;
    const char *flags[3];
} rows[] = {
    {LANGUAGE_METAL, "apple7", 310, 32, {"-std=metal3.1", "-fno-fast-math"}},
    {LANGUAGE_METAL, "mac2", 300, 0, {"-std=metal3.0", "-fno-fast-math"}},
    {LANGUAGE_CUDA, "sm_80 sm_75 sm_86 sm_87 sm_88 sm_89 sm_90 sm_90a sm_100 sm_101 sm_103 sm_107 "
                    "sm_110 sm_120 sm_121", 0, 32},
    {LANGUAGE_HIP, "gfx942 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx940 gfx941 "
                   "gfx950", 0, 64},
    {LANGUAGE_HIP, "gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 "
                   "gfx1036 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 "
                   "gfx1201", 0, 32},
};
// clang-format on

// A GPU newer than any listed still runs what is written for the newest.
static bool is_future_cuda(const char *name) {
    size_t digits = strncmp(name, "cuda:sm_", 8) ? 0 : strspn(name + 8, "0123456789");
    return digits == 3 && !name[8 + digits] && strtol(name + 8, NULL, 10) > 121;
}

static const char *suggest_target(const char *name, char hint[96]) {
    char full[sizeof(Target){0}.name], best[sizeof full];
    Suggestion suggestion = {.word = span_of(name)};
    for (size_t i = 0; i < COUNT(rows); i++) {
        const char *family = families[rows[i].language].name, *archs = rows[i].archs;
        suggest(&suggestion, span_of(family));
        for (Span arch; (arch = list_next(&archs)).start;) {
            snprintf(full, sizeof full, "%s:%.*s", family, (int)arch.length, arch.start);
            suggest(&suggestion, span_of(full));
            if (span_is(arch, name))
                suggestion = (Suggestion){suggestion.word, span_of(full)};
            if (suggestion.best.start == full)
                suggestion.best.start = memcpy(best, full, sizeof best);
        }
    }
    return suggestion_text(&suggestion, hint);
}

bool target_find(const char *name, Target *target, mslgen_error **error) {
    name = name ? name : "metal";
    Span family = {name, strcspn(name, ":")};
    const char *wanted = name[family.length] ? name + family.length + 1 : NULL;
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (!span_is(family, families[rows[i].language].name))
            continue;
        const char *archs = is_future_cuda(name) ? wanted : rows[i].archs;
        for (Span arch; (arch = list_next(&archs)).start;) {
            if (wanted && !span_is(arch, wanted))
                continue;
            *target = families[rows[i].language].target;
            target->language = rows[i].language;
            target->level = rows[i].level;
            target->simd_width = rows[i].simd_width;
            target->is_default =
                arch.start == rows[i].archs && (!i || rows[i - 1].language != rows[i].language);
            target->flags = rows[i].flags;
            memcpy(target->arch, arch.start, arch.length);
            snprintf(target->name, sizeof target->name, "%.*s:%.*s", (int)family.length, name,
                     (int)arch.length, arch.start);
            if (target->language == LANGUAGE_CUDA)
                target->level = (int)strtol(arch.start + strlen("sm_"), NULL, 10);
            return true;
        }
    }
    char hint[96];
    return fail(error, MSLGEN_INVALID_ARGUMENT,
                "unknown target '%s' (there are metal:apple7, metal:mac2, cuda:sm_NN from sm_75, "
                "and hip:gfxNNN)%s",
                name, suggest_target(name, hint));
}

bool target_is_a(const Target *target, const Target *other) {
    size_t length = strlen(other->name);
    return !strncmp(target->name, other->name, length) &&
           (!target->name[length] || !strcmp(target->name + length, "a"));
}
