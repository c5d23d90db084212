# The page's files, as C initialisers {name, bytes, size}.
PAGE_FILES := $(sort $(wildcard server/web/page/*))
$(BUILD)/server/web/files.o: $(BUILD)/page.inc
$(BUILD)/page.inc: $(PAGE_FILES) server/web/page
	@mkdir -p $(@D)
	@for file in $(PAGE_FILES); do \
	    echo "{\"$${file##*/}\", {(const unsigned char[]){"; \
	    od -An -v -tu1 $$file | sed 's/[0-9]\+/&,/g'; echo "}, $$(wc -c < $$file)}},"; \
	done > $@

LINT_TARGETS += lint-page
.PHONY: lint-page
lint-page:
	NODE_PATH=/usr/share/nodejs eslint --max-warnings 0 server/web/page
