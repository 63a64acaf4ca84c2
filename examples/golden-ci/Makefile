# CI runs `make check`. After a change that you meant, run `make update` and commit golden/.

GOLDEN = mslgen golden kernels/*.kern --dir golden --target metal --target cuda

.PHONY: check update

check:
	$(GOLDEN)
	mslgen check golden/*.metal

update:
	$(GOLDEN) --update
