// The entries of a product with few rows. skinny.tmpl has their bodies.
#include "codegen/schedules/matmul/product.h"

#include "ir/axes/product.h"

// Whether a skinny entry may sum a run of f4e2m1 before it scales it. The terms are then 2^14 times
// too small, which loses nothing with f16, or with bf16 where subnormals are kept.
static bool is_blockwise(const Product *product) {
    TypeSet partners = F16 | (product->unit->target->flushes_subnormals ? 0 : BF16);
    return !product->is_ordered && product->operands[1].scales &&
           product->operands[1].type == MSLGEN_F4E2M1 &&
           type_in(product->operands[0].type, partners);
}

void add_skinny(const Scope *outer, const Product *product, int entry) {
    Arena *arena = product->unit->arena;
    bool turned = entry >= plan_matmul_row_turned;
    uint32_t rows = entry % 2 ? plan_matmul_most_rows : 1;
    uint32_t length = run_length(product, rows == 1 && !turned ? LONG_RUN : DECODED_RUN);
    uint32_t span = plan_matmul_span_of(&product->emitted->plan, entry);
    uint32_t threads = plan_matmul_threads_of(&product->emitted->plan, entry);
    uint32_t terms = turned && rows == 1 ? DECODED_RUN : length;
    bool is_long = length == LONG_RUN;
    bool parted = is_long && outer->kernel->naming->has_parts && !product->is_ordered;
    const Word words[] = {
        {"chunk", is_long ? number_text(arena, (uint64_t)threads * STAGED_TERMS) : ""},
        {"parted", word_if(parted)},
        {"part", number_text(arena, SCALED_RUN)},
        {"lift", "4294967296.0f"},
        {"rightturned", turned ? "true" : "false"},
        {"turned", word_if(turned)},
        {"fours", word_if(!turned && product->operands[1].run && !is_long)},
        {"straight", word_if(!turned && (!product->operands[1].run || is_long))},
        {"blockwise", word_if(is_blockwise(product))},
        {"roomy", rows == 1 ? "2" : ""},
        {"length", number_text(arena, length)},
        {"span", number_text(arena, span)},
        {"terms", number_text(arena, terms)},
        {"runs", number_text(arena, turned ? terms : span)},
        {"tall", number_text(arena, rows)},
        {"wide", "slots * $span"},
        {0},
    };
    Scope scope = scope_with(outer, words);
    add_variant(&scope, product, entry, 1,
                (EntrySpec){.section = "skinny", .threads = threads, rows * span});
}
