// The matrix-unit hook: how a dialect multiplies two tiles that lie in a group's memory.
//
// A unit is a section of template text that defines a thread's share of a tile of the product, and
// three functions of it. matmul/units.tmpl describes them, and has the plain unit that serves
// every type with no row here.
#pragma once

#include "ir/base/types.h"

// A size of tile, which gets entries of its own.
typedef struct TileShape {
    uint32_t tall, wide, deep; // a tile of the product, and the terms added in a step
    uint32_t threads;          // in a group
    uint32_t stages;           // tiles of each operand in its memory
    uint32_t pace;             // the cycles of a core that a step takes
    uint32_t residents;        // the groups that a core holds at once
} TileShape;

enum { TILE_SHAPES = 4 };

typedef struct MatrixUnit {
    Type cell;         // what the tiles hold; it serves operands whose values are all exact in that
    int level;         // the lowest that has it
    const char *archs; // a list, if only those have it
    const char *section;
    const char *instruction;       // $instruction
    TileShape shapes[TILE_SHAPES]; // from the largest; any after the first may be zero
    uint32_t pad;                  // cells after each row of a tile; with none, tiles are swizzled
    bool straight;                 // its tiles can only lie along K
    bool decodes_right;            // it serves only where the right operand alone is decoded
    bool has_own_loop;             // "own memory" and "own loop" take the place of tiled.tmpl's
    const char *terms;             // $laneterms: the type of what a lane gives the instruction
} MatrixUnit;

typedef struct Matrices {
    // Has the units' sections. It may also have "copies", which those of several stages then fill
    // their tiles by, in the background:
    //   mslgen_start_copy(to, from, wanted, inside)  16 bytes of a tensor, or zeros if not inside
    //   mslgen_end_batch()                           of the copies started since the last one
    //   mslgen_await_batches<N>()                    all of this thread's but the last N
    const char *file;
    const MatrixUnit *units; // the first that fits is used, and a zeroed one ends them
} Matrices;
