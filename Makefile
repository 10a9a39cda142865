PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
CXX_FILES := $(shell find cpp examples -name '*.[ch]pp')
SOURCES := pyproject.toml CMakeLists.txt $(shell find cpp python -type f -not -name '*.pyc')
# Deferred, because the tools that it asks are installed by the first rule to run.
EIGEN = $(shell $(BIN)/python -c "import sysconfig; print(sysconfig.get_path('purelib'))")/cmeel.prefix
CMAKE := PATH="$(BIN):$$PATH" cmake

.PHONY: install demo test test-cpp test-arm trial lint docs

install: $(VENV)/installed

demo: install
	$(BIN)/genecurve demo --out demo --force

test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal

trial: install
	cd benchmarks && $(BIN)/python -m trial --quick

# Unoptimised, since that compiles fastest and the tests are small. Eight lanes are AVX-512's
# width, which the Python tests reach only on a processor that has it.
test-cpp: $(VENV)/tools
	$(CMAKE) -S . -B build/cpp -G Ninja -DCMAKE_PREFIX_PATH="$(EIGEN)" -DGENECURVE_TESTS=ON \
	  -DGENECURVE_WERROR=ON -DGENECURVE_SANITIZE=address,undefined \
	  -DCMAKE_CXX_FLAGS="-DGENECURVE_LANES=8 -Wno-psabi"
	$(CMAKE) --build build/cpp
	$(BIN)/ctest --test-dir build/cpp --output-on-failure
	$(CMAKE) --install build/cpp --prefix build/prefix >/dev/null
	$(CMAKE) -S examples/embedding -B build/example -G Ninja \
	  -DCMAKE_PREFIX_PATH="$(abspath build/prefix);$(EIGEN)"
	$(CMAKE) --build build/example
	build/example/example | grep -B8 'change at time 0.60'

test-arm: $(VENV)/tools
	$(CMAKE) -S . -B build/arm -G Ninja -DCMAKE_PREFIX_PATH="$(EIGEN)" -DGENECURVE_TESTS=ON \
	  -DGENECURVE_WERROR=ON -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS=-Wno-psabi \
	  -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;/usr/aarch64-linux-gnu"
	$(CMAKE) --build build/arm
	$(BIN)/ctest --test-dir build/arm --output-on-failure

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

docs: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/sphinx-build --fresh-env --fail-on-warning --quiet --jobs auto docs build/docs

$(VENV)/tools: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet cmake ninja "cmeel-eigen>=3.4,<4"
	touch $@

$(VENV)/installed: $(VENV)/tools $(SOURCES)
	$(BIN)/pip install ".[test,lint,docs]"
	touch $@
