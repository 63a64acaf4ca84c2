// What a launch planner takes and gives. Generated headers carry this text and programs are
// written against it, so its layout never changes.
#ifndef MSLGEN_DISPATCH_DEFINED
#define MSLGEN_DISPATCH_DEFINED

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A tensor.
typedef struct mslgen_view {
    void *buffer; // a device pointer; or a buffer object, where the target binds those
    int rank;
    const int64_t *shape;
    const int64_t *strides; // in elements, of any sign; NULL means row-major and contiguous
    int64_t offset;         // in elements, from `buffer` to element (0, ..., 0)
    size_t size;            // of the buffer in bytes, to check the view against; 0 skips the check
} mslgen_view;

// One dispatch of an entry. Zero it, then call a kernel's planner until that returns false, and
// launch what each call has filled in. At the end `error` is NULL unless the launch was refused,
// and the dispatch can serve the next launch as it is.
typedef struct mslgen_dispatch {
    // Yours to set before the first call.
    bool has_axis, all_axes; // what reductions and sorts run along; by default, the last axis
    int axis;
    uint32_t most_threads; // the most that a group may have, if less than an entry asks for
    uint64_t reserved[8];  // leave these zero

    uint32_t step; // how many dispatches of this launch have been planned
    const char *error;
    int culprits[2]; // the bindings that the error is about, or -1

    int entry; // its place among the kernel's entries
    const char *entry_name;
    uint32_t groups[3];
    uint32_t threads; // in a group, along x

    // Bind these in order: the tensors, the block by value, then any scratch memory.
    size_t tensor_count;
    size_t block_size;
    size_t scratch_size;  // the same for every dispatch of one launch, and so is the memory
    void *buffers[40];    // the very pointers to pass, or the buffer objects
    uint64_t offsets[40]; // in bytes, into each buffer object
    uint64_t block[500];
} mslgen_dispatch;

#endif
