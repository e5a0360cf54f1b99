# Set-up and short commands. CMake does the building.
#
#   make          build build/gtrun
#   make demo     install missing packages, make cuda, build, and train examples/mnist.lua
#   make cuda     download CUDA's libraries into build/cuda, if a GPU has no toolkit that suits it
#   make test     install missing packages, build, and run the specs (SPECS=spec/lua for some)
#   make lint     check formatting and run the linters
#   make manual   write docs/reference from the annotations in lua/
#   make format   reformat the C and Lua sources
#
# SKIP_DEPS=1 installs nothing, for a machine that has the dependencies by other means.
# FETCH_CUDA=0 downloads no CUDA; 12 or 13 downloads that version, whatever this machine has.

# Debian and Ubuntu packages that the build, the specs and the demo need.
PACKAGES := \
	build-essential \
	cmake \
	dataset-fashion-mnist \
	file \
	libcurl4-openssl-dev \
	libdlpack-dev \
	libhdf5-dev \
	libjpeg-dev \
	liblua5.4-dev \
	libopenblas-openmp-dev \
	libopenmpi-dev \
	libpcre2-dev \
	libpng-dev \
	libreadline-dev \
	libutf8proc-dev \
	lua-busted \
	lua-cjson \
	lua-filesystem \
	lua-lpeg \
	lua-penlight \
	lua-socket \
	lua5.4 \
	openmpi-bin \
	pkg-config \
	zlib1g-dev

BUILD ?= build
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)

export PATH := $(PATH):$(CURDIR)/.tools/bin

SOURCE_DIRS := $(wildcard src kernels lua spec examples bench)
C_FILES = $(shell find $(SOURCE_DIRS) -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
LUA_FILES = $(shell find $(SOURCE_DIRS) -name '*.lua' -not -path '*/conformance/scripts/*')

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all configure deps cuda demo test lint lint-c lint-lua manual format clean

all: configure
	cmake --build $(BUILD) --parallel $(JOBS)

configure:
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS)

deps:
	@$(if $(SKIP_DEPS),true,.ci/install-packages $(PACKAGES))

cuda:
	@cmake -S . -B $(BUILD) $(CMAKE_FLAGS) >/dev/null
	@cmake/wheels/fetch $(BUILD) $(or $(FETCH_CUDA),$(if $(SKIP_DEPS),0,auto))

demo: deps cuda all
	$(BUILD)/gtrun examples/mnist.lua

test: deps all
	$(BUILD)/gtrun spec/run.lua $(SPECS)

lint: lint-lua lint-c

# clang-tidy sees the files that CMake compiles, so the CUDA back end only where a toolkit is.
lint-c: all
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	run-clang-tidy -quiet -j $(JOBS) -p $(BUILD) '/(src|kernels|spec|examples)/.*\.c$$'

lint-lua:
	@echo stylua && .ci/stylua --check $(LUA_FILES)
	@echo luacheck && luacheck --quiet $(LUA_FILES)
	lua-language-server --check . --checklevel Warning --logpath $(BUILD)/lua-language-server

manual:
	$(BUILD)/gtrun -e 'require("gtrun.manual.pages").write("docs/reference")'

format:
	@clang-format -i $(C_FILES)
	@.ci/stylua $(LUA_FILES)

clean:
	rm -rf $(BUILD)
