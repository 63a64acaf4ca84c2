# Installing, and the source archive. LIBDIR is the libraries' folder within PREFIX.

PREFIX ?= /usr/local
LIBDIR = lib

.PHONY: install uninstall dist

# Paths reach the script through its environment, so that no shell splits or expands them.
install uninstall: export INSTALL_DESTDIR = $(DESTDIR)
install uninstall: export INSTALL_PREFIX = $(PREFIX)
install uninstall: export INSTALL_LIBDIR = $(LIBDIR)
INSTALL_SCRIPT = sh packaging/install.sh $@ $(BUILD) $(VERSION) $(SHARED) $(SONAME) $(LINK_NAME)

install: all ## install under PREFIX (/usr/local), staged in DESTDIR if that is set
	@$(INSTALL_SCRIPT)

uninstall: ## remove what install put there
	@$(INSTALL_SCRIPT)

dist: ## make the source archive, build/mslgen-VERSION.tar.gz
	@sh packaging/dist.sh $(BUILD) mslgen-$(VERSION)
