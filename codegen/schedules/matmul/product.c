#include "codegen/schedules/matmul/product.h"

#include "ir/axes/product.h"

// By the size of a sum: 4 bytes, or 8.
static const MatrixUnit plain_units[] = {
    {.section = "plain", "", {{128, 128, 16, 256, 1, 2800, 2}, {32, 64, 32, 128, 1, 900, 6}}},
    {.section = "plain", "", {{64, 64, 8, 256, 1, 700, 3}, {16, 64, 16, 128, 1, 460, 8}}},
};

static uint32_t tensor_of(const Kernel *kernel, NodeId id) {
    return (uint32_t)tensor_number(kernel, node_at(&kernel->graph, id).param);
}

// A parameter or a `scaled` node, for plan_operand_of.
static uint32_t operand_code(const Kernel *kernel, NodeId id) {
    Node node = node_at(&kernel->graph, id);
    if (node.op != OP_SCALED)
        return tensor_of(kernel, id);
    return tensor_of(kernel, node.args[0]) | tensor_of(kernel, node.args[1]) << 8 |
           (uint32_t)scale_block(node_type(&kernel->graph, node.args[1])) << 16;
}

void describe_product(Arena *arena, const Kernel *kernel, plan_kernel *plan, plan_tensor *tensors) {
    (void)arena;
    const bool *operands = find_operands(kernel);
    const Naming *naming = kernel->naming;
    for (size_t i = 0; i < kernel->param_count; i++)
        if (naming ? is_tensor(&kernel->params[i]) && !is_written(&kernel->params[i]) : operands[i])
            tensors[tensor_number(kernel, i)].only_operand = true;
    Node product = node_at(&kernel->graph, find_flagged(kernel, MULTIPLIES));
    bool are_alike =
        node_type(&kernel->graph, product.args[0]) == node_type(&kernel->graph, product.args[1]);
    for (int side = 0; side < 2; side++) {
        bool is_computed = naming && naming->is_computed[side];
        plan->tuning[side] =
            is_computed ? plan_matmul_computed : operand_code(kernel, product.args[side]);
        plan->tuning[plan_matmul_left_axes + side] = naming ? naming->factors[side] : 0;
        are_alike &= plan->tuning[side] < plan_matmul_computed;
    }
    plan->numbers_rows = true;
    plan->tuning[plan_matmul_may_swap] = are_alike;
    plan->tuning[plan_matmul_transposed] = product.op == OP_MATMUL_T;
}

static Operand read_operand(Arena *arena, const Kernel *kernel, const Emitted *emitted, int side) {
    plan_operand planned = plan_operand_of(emitted->plan.tuning[side]);
    if (planned.values == plan_matmul_computed) {
        Node product = node_at(&kernel->graph, find_flagged(kernel, MULTIPLIES));
        return (Operand){
            .type = node_type(&kernel->graph, product.args[side]),
            .format = arena_format(arena, "%s_of_%s", side ? "right" : "left", emitted->info.name),
            .run = side && kernel->naming->unpacks ? LONG_RUN : SHORT_RUN};
    }
    const Param *values = tensor_at(kernel, planned.values);
    const Param *scales = planned.block ? tensor_at(kernel, planned.scales) : NULL;
    const char *name = type_name(values->info.type);
    return (Operand){values, scales, values->info.type, (uint32_t)planned.block,
                     scales ? arena_format(arena, "%s_%s", name, type_name(scales->info.type))
                            : name};
}

// The types that hold an operand's values. A scaled minifloat has 8 significant bits at most, and
// only those of 8-bit elements reach past f16 under an f8e4m3 scale.
static TypeSet exact_types(Operand operand) {
    bool fits_f16 = !operand.scales ||
                    (operand.scales->info.type == MSLGEN_F8E4M3 && type_in(operand.type, PACKED));
    if (type_in(operand.type, MINIFLOATS))
        return F32 | BF16 | (fits_f16 ? F16 : 0);
    return SET_OF(operand.type) | (type_in(operand.type, F16 | BF16) ? F32 : 0);
}

bool is_verbatim(Operand operand, Type cell) { return operand.type == cell && !operand.run; }

static MatrixUnit choose_unit(const Product *product) {
    const Target *target = product->unit->target;
    const Matrices *matrices = target->matrices;
    TypeSet exact = exact_types(product->operands[0]) & exact_types(product->operands[1]);
    for (const MatrixUnit *row = matrices ? matrices->units : NULL; row && row->cell; row++)
        if (type_in(row->cell, exact) && row->level <= target->level &&
            (!row->archs || list_has(row->archs, target->arch)) &&
            (!row->decodes_right || (is_verbatim(product->operands[0], row->cell) &&
                                     !is_verbatim(product->operands[1], row->cell))) &&
            (!product->is_ordered || !strcmp(row->section, "plain")))
            return *row;
    MatrixUnit plain = plain_units[type_bytes(product->sum) == 8];
    plain.cell = product->sum;
    return plain;
}

uint32_t run_length(const Product *product, uint32_t limit) {
    Type type = product->operands[1].type;
    uint64_t length = type == MSLGEN_F4E2M1 ? 32 : 16 / (uint64_t)type_bytes(type);
    length = product->operands[1].run ? product->operands[1].run : length;
    if ((type_in(product->operands[0].type, PACKED) || product->operands[0].run) &&
        length < DECODED_RUN)
        length = DECODED_RUN;
    for (int side = 0; side < 2; side++)
        if (product->operands[side].block)
            length = plan_least(length, product->operands[side].block);
    return (uint32_t)plan_least(length, limit);
}

static uint32_t entries_of(const Product *product) {
    const Operand *operands = product->operands;
    size_t most_tensors = product->unit->target->most_tensors;
    // Blocks run along K, as the runs of a computed operand do, so such a product has no use for
    // turned entries.
    bool turns = !operands[0].scales && !operands[1].scales && !operands[1].run;
    uint32_t entries = 1 << plan_matmul_tiny;
    for (int i = 0; i < TILE_SHAPES && product->matrix_unit.shapes[i].tall; i++)
        entries |= (turns && !product->matrix_unit.straight ? 7u : 1u)
                   << (plan_matmul_tiled + 3 * i);
    bool binds_scratch =
        !most_tensors || (size_t)product->emitted->plan.tensor_count < most_tensors;
    if (binds_scratch && !product->is_ordered)
        entries |= 1 << plan_matmul_gather;
    return entries | (turns ? 15u : 3u) << plan_matmul_row;
}

// Longer runs take more registers to decode, so a thread has fewer columns.
static void tune_row(const Product *product, uint32_t *tuning) {
    uint32_t terms = run_length(product, LONG_RUN);
    uint32_t span = plan_matmul_span, threads = plan_matmul_skinny_threads;
    if (terms == LONG_RUN) {
        // As many threads as the group's memory has room for share the cost of filling it.
        uint32_t room = product->unit->target->group_bytes * 3 / 4;
        span = 1;
        threads *= 2;
        while (threads * STAGED_TERMS * (uint32_t)type_bytes(product->sum) > room)
            threads /= 2;
    } else if (terms > DECODED_RUN && !product->operands[1].run) {
        span = 2;
    }
    tuning[plan_matmul_terms] = terms;
    tuning[plan_matmul_row_span] = span;
    tuning[plan_matmul_row_threads] = threads;
}

Product read_product(Unit *unit, const Kernel *kernel, Emitted *emitted) {
    uint32_t *tuning = emitted->plan.tuning;
    Product product = {unit, emitted, .columns = 4};
    for (int side = 0; side < 2; side++)
        product.operands[side] = read_operand(unit->arena, kernel, emitted, side);
    for (int t = 0; t < emitted->plan.tensor_count; t++)
        product.columns += !emitted->plan.tensors[t].only_operand;
    product.type = product.sum = node_type(&kernel->graph, find_flagged(kernel, MULTIPLIES));
    if (type_in(product.type, INTS))
        product.sum = integer_like(product.type, MSLGEN_UNSIGNED);
    product.is_ordered = unit->math == MSLGEN_PORTABLE && !type_in(product.type, INTS);
    tuning[plan_matmul_ordered] = product.is_ordered;
    product.matrix_unit = choose_unit(&product);

    tuning[plan_matmul_entries] = entries_of(&product);
    tuning[plan_matmul_cores] = unit->target->cores;
    tuning[plan_matmul_sum_bytes] = (uint32_t)type_bytes(product.sum);
    for (size_t i = 0; i < TILE_SHAPES; i++) {
        TileShape shape = product.matrix_unit.shapes[i];
        const uint32_t facts[plan_matmul_facts] = {shape.tall,    shape.wide, shape.deep,
                                                   shape.threads, shape.pace, shape.residents};
        memcpy(tuning + plan_matmul_tiles + i * plan_matmul_facts, facts, sizeof facts);
    }
    tuning[plan_matmul_turned_span] = run_length(&product, DECODED_RUN);
    tune_row(&product, tuning);
    return product;
}
