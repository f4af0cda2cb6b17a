# The daily commands. CONTRIBUTING.md describes them.

JOBS ?= 1
BUILD := build/dev
PYTHON ?= python3
QUICKWOOD_CUDA_ARCHS ?= none

EMULATED := LD_LIBRARY_PATH=$(CURDIR)/build/emulator QUICKWOOD_TEST_GPU=emulator \
    QUICKWOOD_GPU_CACHE_MB=0

.PHONY: all emulator clean
all: $(BUILD)/archs-$(QUICKWOOD_CUDA_ARCHS)
	@cmake --build $(BUILD) -j $(JOBS)

$(BUILD)/archs-%:
	cmake -S . -B $(BUILD) -G Ninja -DQUICKWOOD_TESTS=ON -DCMAKE_BUILD_TYPE=Dev \
	    -DCMAKE_C_FLAGS_DEV="-O2 -g" -DCMAKE_C_LINKER_LAUNCHER=$(CURDIR)/tools/link_partial.sh \
	    -DQUICKWOOD_CUDA_ARCHS=$* -DQUICKWOOD_EMULATOR_FOLDER=$(CURDIR)/build/emulator \
	    -DPython_EXECUTABLE=$$(command -v $(PYTHON))
	@rm -f $(BUILD)/archs-* && touch $@

emulator: $(BUILD)/archs-$(QUICKWOOD_CUDA_ARCHS)
	@cmake --build $(BUILD) -j $(JOBS) --target emulator

test_%: emulator
	@cmake --build $(BUILD) -j $(JOBS) --target $@
	$(EMULATED) $(BUILD)/tests/$@ $(ONLY)

clean:
	rm -rf build dist
