# Installing and packaging.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
UNITDIR ?= $(PREFIX)/lib/systemd/system
.PHONY: install install-files uninstall deb

FILL_IN = sed -e 's|@PREFIX@|$(PREFIX)|g; s|@LIBDIR@|$(LIBDIR)|g; s|@VERSION@|$(VERSION)|g'

# The manual pages are made from --help, so they cannot drift from it.
$(BUILD)/flyballd.8: $(BUILD)/flyballd
	@help2man --no-info --section 8 --name 'learn to decide from data, over REST' --output $@ $<

$(BUILD)/flyball.1: $(BUILD)/flyball deploy/flyball-help
	@FLYBALL=$< help2man --no-info --name 'command line for flyballd' --output $@ deploy/flyball-help

install:
	@deploy/install-deps build package
	@$(MAKE) install-files

install-files: programs $(BUILD)/flyballd.8 $(BUILD)/flyball.1
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $(BUILD)/flyballd $(BUILD)/flyball
	install -D -t "$(DESTDIR)$(PREFIX)/libexec/flyball" $(BUILD)/flyball-mujoco
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" clients/c/flyball.h
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libflyball.a $(BUILD)/libflyball.so.0
	ln -sf libflyball.so.0 "$(DESTDIR)$(LIBDIR)/libflyball.so"
	install -d "$(DESTDIR)$(LIBDIR)/pkgconfig" "$(DESTDIR)$(UNITDIR)"
	$(FILL_IN) deploy/flyball.pc > "$(DESTDIR)$(LIBDIR)/pkgconfig/flyball.pc"
	$(FILL_IN) deploy/flyball.service > "$(DESTDIR)$(UNITDIR)/flyball.service"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man1" $(BUILD)/flyball.1
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man8" $(BUILD)/flyballd.8
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/flyball" README.md CHANGELOG.md
	cp -R docs examples "$(DESTDIR)$(PREFIX)/share/doc/flyball"

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -rf bin/flyballd bin/flyball libexec/flyball include/flyball.h \
	    share/man/man1/flyball.1 share/man/man8/flyballd.8 share/doc/flyball
	rm -f "$(DESTDIR)$(LIBDIR)"/libflyball.* "$(DESTDIR)$(LIBDIR)/pkgconfig/flyball.pc" \
	    "$(DESTDIR)$(UNITDIR)/flyball.service"

deb:
	@rm -rf $(BUILD)/deb
	@umask 022 && $(MAKE) -s install DESTDIR=$(abspath $(BUILD))/deb/debian/flyball PREFIX=/usr UNITDIR=/lib/systemd/system
	@deploy/debian/build $(BUILD) $(VERSION)
