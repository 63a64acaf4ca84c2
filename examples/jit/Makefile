# For an install outside the system's folders, set PKG_CONFIG_PATH to its lib/pkgconfig.

jit: main.c
	$(CC) $(CFLAGS) main.c $(shell pkg-config --cflags --libs mslgen) $(LDFLAGS) -o $@
