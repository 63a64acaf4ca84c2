// compile TARGET OUTPUT < SOURCE: runs NVRTC or hiprtc. Exits with the mslgen_status.
// It is a process of its own because hiprtc brings an LLVM and a C++ library that clash with
// those of the libclang that a test may have loaded.
#include "dialects/targets.h"
#include "runtime/gpu/compiler.h"

#include <stdio.h>
#include <stdlib.h>

static bool save(const char *path, Binary binary, mslgen_error **error) {
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(binary.bytes, binary.size, 1, file) == 1;
    return (file && fclose(file) == 0 && written) ||
           fail(error, MSLGEN_INVALID_ARGUMENT, "cannot write %s", path);
}

int main(int argc, char **argv) {
    mslgen_error *error = NULL;
    char *text = NULL;
    size_t room = 0;
    Target target;
    GpuCompiler *compiler = NULL;
    Binary binary = {0};
    if (argc != 3 || getdelim(&text, &room, '\0', stdin) < 0)
        fail(&error, MSLGEN_INVALID_ARGUMENT, "usage: compile TARGET OUTPUT < SOURCE");
    else if (target_find(argv[1], &target, &error))
        compiler = gpu_compiler_open(&target, 0, &error);
    if (compiler && gpu_compile(compiler, text, &binary, &error))
        save(argv[2], binary, &error);
    fputs(mslgen_error_message(error), stderr);
    int status = mslgen_error_status(error);
    mslgen_error_free(error);
    gpu_compiler_close(compiler);
    free(binary.bytes);
    free(text);
    return status;
}
