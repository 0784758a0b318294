EXTENSION := journal
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" journal.control)

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
export PG_CONFIG

# The tasks (test, demo, bench...) install PostgreSQL when it is missing, so they work without PGXS.
ifneq ($(wildcard $(PGXS)),)
include scripts/build.mk
else
all install installcheck clean:
	$(error $(PG_CONFIG) leads to no PGXS: set PG_CONFIG, or run "scripts/need build")
endif

include scripts/tasks.mk
