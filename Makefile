# The daily commands. CONTRIBUTING.md describes them.
#
# They install what they need into .venv. Give PYTHON=python3 to use that interpreter and its
# packages as they are instead, as a machine with no network must.

JOBS ?= $(shell nproc)
BUILD ?= build/dev
EMULATOR ?= build/emulator
WERROR ?= OFF
HAS_GPU := $(wildcard /dev/nvidiactl /dev/dxg)
ARCHS ?= $(or $(QUICKWOOD_CUDA_ARCHS),$(if $(HAS_GPU),native,none))

ifdef PYTHON
installed =
else
installed = .venv/$(1).installed
export PATH := $(CURDIR)/.venv/bin:$(PATH)
endif
python := $(or $(PYTHON),python3)

# The checkout's package with the library just built, on no GPU in particular or on the emulator's.
# Without the cache of GPU memory, every block has its exact size and starts out poisoned.
CHECKOUT = QUICKWOOD_LIBRARY=$(CURDIR)/$(BUILD)/libquickwood.so PYTHONPATH=$(CURDIR)/clients/python
EMULATED = LD_LIBRARY_PATH=$(CURDIR)/$(EMULATOR) QUICKWOOD_TEST_GPU=emulator EMULATED_GPUS=4 \
    QUICKWOOD_GPU_CACHE_MB=0 QUICKWOOD_NCCL=0
REAL = QUICKWOOD_TEST_GPU=real NCCL_SOCKET_IFNAME=lo
CTEST = ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error --timeout 600
PYTEST = $(CHECKOUT) $(python) -m pytest -q -n $(JOBS) --dist worksteal --timeout 900 $(ARGS)
MAKEFLAGS += --no-print-directory

.PHONY: all emulator fuzzers everything set-up demo bench fuzz test test-quick test-gpu test-large \
    test-gpu-families test-sanitizers test-wheels test-wheels-quick test-windows test-wheel-gpu \
    test-r-systems c-tests test-least test-conda python-under-asan python-under-tsan lint format \
    wheels clean

# ---- Building ------------------------------------------------------------------------------------

# Ninja is held back while the machine is busy with something else.
CONFIGURED = $(BUILD)/configured-for-$(ARCHS)-$(WERROR)
NINJA = cmake --build $(BUILD) -- -j $(JOBS) -l $(shell expr $(JOBS) + 1)
OPTIMISE ?= -O3

all: $(CONFIGURED)
	@$(NINJA)

emulator fuzzers: $(CONFIGURED)
	@$(NINJA) $@

everything: $(CONFIGURED)
	@$(NINJA) all emulator c_tests fuzzers

$(CONFIGURED):
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Dev \
	    -DCMAKE_C_FLAGS_DEV="$(OPTIMISE) -g" -DQUICKWOOD_TESTS=ON -DQUICKWOOD_WERROR=$(WERROR) \
	    -DQUICKWOOD_SANITIZE=$(SANITIZE) -DQUICKWOOD_CUDA_ARCHS=$(ARCHS) \
	    -DQUICKWOOD_EMULATOR_FOLDER=$(CURDIR)/$(EMULATOR) \
	    -DPython_EXECUTABLE="$$(command -v $(python))"
	@rm -f $(BUILD)/configured-* && touch $@

set-up: $(call installed,build)

.venv/test.installed: tests/requirements.txt tools/requirements/build.txt
	tools/set_up.sh $< dot:graphviz
	@touch $@

.venv/wheels.installed: tools/requirements/wheels.txt tools/requirements/build.txt
	tools/set_up.sh $< advzip:advancecomp /usr/x86_64-w64-mingw32/lib/libz.a:libz-mingw-w64-dev
	@touch $@

.venv/mingw.installed: .venv/wheels.installed
	tools/set_up.sh tools/requirements/wheels.txt x86_64-w64-mingw32-gcc:gcc-mingw-w64-x86-64-win32
	@touch $@

.venv/packaging.installed: tests/packaging/requirements.txt tests/packaging/installed.txt
	tools/set_up.sh $< git:git pkg-config:pkgconf qemu-aarch64:qemu-user /usr/lib/wine/wine64:wine64 \
	    /usr/aarch64-linux-gnu/lib/libc.so.6:libc6-arm64-cross
	@touch $@

.venv/bench.installed .venv/bench-gpu.installed: .venv/%.installed: tools/requirements/%.txt \
    tools/requirements/bench.txt
	tools/set_up.sh $< /usr/share/datasets/fashion-mnist:dataset-fashion-mnist
	@touch $@

.venv/%.installed: tools/requirements/%.txt tools/requirements/build.txt
	tools/set_up.sh $<
	@touch $@

wheels: $(call installed,wheels)
	$(python) tools/build_wheels.py $(if $(WHEELS),--only $(WHEELS))

clean:
	rm -rf build dist generated

# ---- Running -------------------------------------------------------------------------------------

demo: $(call installed,build)
	@$(MAKE) all
	@$(CHECKOUT) $(python) examples/demo.py

# bench/kernels.py counts the instructions of the portable PTX.
bench: WITH_PTX = ARCHS=$(ARCHS),ptx
bench: $(call installed,$(if $(HAS_GPU),bench-gpu,bench))
	@$(MAKE) all $(and $(HAS_GPU),$(WITH_PTX))
	$(CHECKOUT) $(if $(ARGS),$(python) bench/race.py $(ARGS), \
	    bench/page.sh build/bench $(if $(HAS_GPU),cuda,cpu) $(PARTS))

# ---- Testing -------------------------------------------------------------------------------------

# With real images, so that the kernels are compiled as CUDA and the choice among them is tested.
test: $(call installed,test)
	@$(MAKE) everything ARCHS=90,ptx
	$(EMULATED) $(CTEST)
	$(EMULATED) $(if $(PYTHON),,QUICKWOOD_TEST_STRICT=1) $(PYTEST)

test-quick: $(call installed,test)
	@$(MAKE) c-tests
	$(EMULATED) $(PYTEST) -m "not gpu" --exitfirst

test-gpu: $(call installed,test)
	@$(MAKE) everything ARCHS=native,ptx
	$(REAL) $(CTEST)
	$(REAL) $(PYTEST)

# Other families' kernels, on an H100 or a newer card.
test-gpu-families: $(call installed,test)
	@$(MAKE) all ARCHS=native,ptx,test
	for family in 75 86 120; do \
	    QUICKWOOD_PTX=$$family $(REAL) $(PYTEST) -m "gpu and not emulator" || exit 1; \
	done

test-large: $(call installed,test)
	@$(MAKE) everything
	$(if $(HAS_GPU),$(REAL),$(EMULATED)) $(PYTEST) --large -n 0 --timeout 0

c-tests: everything
	$(EMULATED) $(CTEST)

# One C program: make test_launch ONLY=dialect
test_%: emulator
	@$(NINJA) $@
	$(EMULATED) $(BUILD)/tests/$@ $(ONLY)

SANITIZED = $(MAKE) ARCHS=none OPTIMISE=-O1 BUILD=build/$(1) EMULATOR=build/$(1)/emulator

# Python is not built with a sanitizer, so its library must come first. Python's own memory is still
# in use at the end, so leaks are left to the C tests.
SANITIZED_PYTEST = LD_PRELOAD=$$($(CC) -print-file-name=$(1)) ASAN_OPTIONS=detect_leaks=0 \
    TSAN_OPTIONS=halt_on_error=1 OPENBLAS_NUM_THREADS=1 $(EMULATED) $(PYTEST) --capture=sys

# Every kernel and option on the emulator, then what is quick on the CPU.
ADDRESS_TESTS = $(addprefix tests/python/,backend/test_kernel_jobs.py backend/test_same_trees.py::test_random_jobs_on_the_cpu)

# Threads of the CPU's pool, one for each GPU, and the caller's own.
THREAD_TESTS = $(addprefix tests/python/,backend/test_same_trees.py::test_random_jobs_on_the_cpu \
    cluster/test_gpus.py::test_a_card_listed_twice_gives_the_same_trees \
    backend/test_sharing.py::test_threads_train_different_models_on_one_gpu \
    predict/test_predict.py::test_many_threads_ask_one_model)

.PHONY: test-address test-threads
test-sanitizers: test-address test-threads

test-address: $(call installed,test)
	@$(call SANITIZED,address) c-tests python-under-asan SANITIZE=address,undefined

test-threads: $(call installed,test)
	@$(call SANITIZED,thread) c-tests python-under-tsan SANITIZE=thread

python-under-asan: all emulator
	$(call SANITIZED_PYTEST,libasan.so) $(ADDRESS_TESTS)

python-under-tsan: all emulator
	$(call SANITIZED_PYTEST,libtsan.so) $(THREAD_TESTS)

# Needs clang and its libFuzzer (on Debian, the packages clang and libclang-rt-dev).
fuzz: $(call installed,build)
	@CC=clang $(call SANITIZED,fuzz) fuzzers SANITIZE=address,undefined,fuzzer-no-link
	tools/fuzz.sh build/fuzz $(or $(ARGS),10)

test-wheels: $(call installed,packaging) wheels
	@$(MAKE) all emulator
	WHEELS="$(WHEELS)" $(python) -m pytest -q tests/packaging $(ARGS)

# Two wheels with one card's machine code, and the tests that need no more.
QUICK_WHEELS = linux-x86_64 windows-x86_64
test-wheels-quick: $(call installed,packaging) $(call installed,wheels)
	$(python) tools/build_wheels.py --only $(QUICK_WHEELS) --archs 90,ptx
	@$(MAKE) all emulator
	WHEELS="$(QUICK_WHEELS)" $(python) -m pytest -q tests/packaging -m "not release" $(ARGS)

# The main tests on the Windows wheel in dist/, of which test-wheels runs a short part.
test-windows: $(call installed,packaging) $(call installed,wheels)
	$(python) tools/wine.py --emulator --with tests/packaging/main.txt -- \
	    -m pytest -q --timeout 900 $(or $(ARGS),@tests/packaging/main-tests.txt)

# The main tests, with the least versions of the dependencies. These have wheels for Python 3.10.
test-least: $(call installed,build)
	@$(MAKE) all
	$(python) -m venv build/least
	build/least/bin/pip install --quiet --no-compile -r tests/least.txt
	$(CHECKOUT) build/least/bin/python -m pytest -q --timeout 900 $(or $(ARGS), @tests/packaging/main-tests.txt \
	    $(addprefix tests/python/package/,test_dask.py test_plotting.py test_tune.py))

# Builds the conda package, installs it in a new environment, and runs the recipe's tests there.
test-conda:
	micromamba create --quiet --yes --prefix $(CURDIR)/build/rattler --channel conda-forge rattler-build
	XDG_CACHE_HOME=$${XDG_CACHE_HOME:-$$HOME/.cache} build/rattler/bin/rattler-build build \
	    --recipe tools/conda --channel conda-forge --output-dir build/conda

test-wheel-gpu: $(call installed,test)
	PYTHON=$(python) tools/test_wheel_on_gpu.sh dist/*manylinux*$$(uname -m).whl $(ARGS)

# ---- The manual ----------------------------------------------------------------------------------

.PHONY: site docs
site: $(call installed,docs)
	NO_MKDOCS_2_WARNING=1 $(python) -m mkdocs build

# The site, and the examples of its pages.
docs: $(call installed,test) site
	@$(MAKE) all emulator
	$(EMULATED) $(PYTEST) tests/docs

# ---- Style ---------------------------------------------------------------------------------------

lint: $(call installed,lint)
	@$(MAKE) everything WERROR=ON
	$(python) tools/lint.py $(BUILD) $(ARGS)

format: $(call installed,lint)
	$(python) tools/lint.py --fix $(BUILD)

-include clients/r/r.mk

test-r-systems: $(call installed,mingw) $(R_PREFIX)/bin/Rscript
	$(python) tools/link_r_package.py $(R_PREFIX) --jobs $(JOBS)
