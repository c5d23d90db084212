# The migrations, in the order of their numbers, as C initialisers.
$(BUILD)/server/store/migrate.o: $(BUILD)/migrations.inc
$(BUILD)/migrations.inc: $(sort $(wildcard migrations/*.sql))
	@mkdir -p $(@D)
	@for file in $^; do \
	    echo '(const char[]){'; od -An -v -td1 $$file | sed 's/[0-9]\+/&,/g'; echo '0},'; \
	done > $@
