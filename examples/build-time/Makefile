# The same with no CMake: `make blend_cuda`, or on a Mac `make blend_metal`.

MSLGEN ?= mslgen
CUDA_LIBRARIES ?= -l:libcuda.so.1 -L/usr/local/cuda/lib64 -lnvrtc
METAL_LIBRARIES ?= -framework Metal -framework Foundation -framework CoreGraphics -lobjc

blend_cuda: cuda.c problem.h blend_cuda.h
	$(CC) $(CFLAGS) $< $(CUDA_LIBRARIES) -o $@

blend_metal: metal.c problem.h blend_metal_mac2.h
	$(CC) $(CFLAGS) $< $(METAL_LIBRARIES) -o $@

blend_cuda.h: blend.kern
	$(MSLGEN) emit $< --target cuda --header $@

blend_metal_mac2.h: blend.kern
	$(MSLGEN) emit $< --target metal:mac2 --header $@
