.PHONY: deps

deps: ## install what the build and the tests need, if it is missing (apt or Homebrew)
	@CC="$(CC)" CXX="$(CXX)" sh mk/deps.sh

# In `make deps test`, nothing may start before the compiler is there.
ifneq ($(filter deps toolchains,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
