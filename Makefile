# The daily commands. CONTRIBUTING.md describes them.

JOBS ?= 1
BUILD := build/dev

export QUICKWOOD_LIBRARY := $(CURDIR)/$(BUILD)/libquickwood.so

.PHONY: all clean
all: $(BUILD)/build.ninja
	@cmake --build $(BUILD) -j $(JOBS)

$(BUILD)/build.ninja:
	cmake -S . -B $(BUILD) -G Ninja -DQUICKWOOD_TESTS=ON -DCMAKE_BUILD_TYPE=Dev \
	    -DCMAKE_C_FLAGS_DEV="-O2 -g" -DCMAKE_C_LINKER_LAUNCHER=$(CURDIR)/tools/link_partial.sh

test_%: $(BUILD)/build.ninja
	@cmake --build $(BUILD) -j $(JOBS) --target $@
	LD_LIBRARY_PATH=$(CURDIR)/build/emulator $(BUILD)/tests/$@ $(ONLY)

clean:
	rm -rf build dist
