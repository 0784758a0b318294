EXTENSION := journal
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" journal.control)

MODULE_big = journal
OBJS = src/shim.o $(patsubst %.cpp,%.o,$(sort $(wildcard src/*/*.cpp)))
FRAGMENTS = $(sort $(wildcard sql/[0-9]*.sql))
DATA_built = build/journal--$(EXTVERSION).sql
EXTRA_CLEAN = build $(OBJS:.o=.d)

PG_CPPFLAGS = -Isrc -Ibuild -MMD -MP
PG_CXXFLAGS = -std=c++20 -fvisibility=hidden -fno-plt
SHLIB_LINK = -lstdc++ -lcurl

# PGXS's bitcode rule ignores PG_CXXFLAGS, so it cannot compile C++20.
override with_llvm = no

PG_CONFIG ?= pg_config
include $(shell $(PG_CONFIG) --pgxs)

$(DATA_built): $(FRAGMENTS)
	@mkdir -p build
	cat $^ > $@

# The install script is the one list of C entry points.
build/entries.inc: $(FRAGMENTS)
	@mkdir -p build
	sed -n "s/.*'MODULE_PATHNAME', 'journal_\([a-z_0-9]*\)'.*/JOURNAL_ENTRY(\1)/p" $^ | sort -u > $@

src/shim.o src/api/entries.o: build/entries.inc

-include $(OBJS:.o=.d)
