PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

# On Linux the plain build brings gigabytes of CUDA. TORCH_INDEX may name an index with this one.
TORCH := $(shell grep ^torch== constraints.txt)$(if $(filter Linux,$(shell uname)),+cpu)

# Debian's uhd and SoapySDR modules belong to the system's Python and NumPy, as on the Pi.
UHD := .venv-uhd
STUB := $(UHD)/modules/stub_b200.so
RTLSDR := $(UHD)/rtlsdr/librtlsdr.so.0

# pip in environment $(1), held to file $(2). Only the variables reach the build backend: older
# releases of pip read the first for it, and newer ones the second.
install = PIP_CONSTRAINT=$(2) PIP_BUILD_CONSTRAINT=$(2) \
	$(1)/bin/pip install --quiet --disable-pip-version-check

.PHONY: demo test test-long test-uhd test-soapy lint pins

demo: .venv/installed
	$(BIN)/radiosurvey demo -o demo --force

# The padding stops glibc from returning and refetching memory for every block of samples.
test: $(READY)
	OMP_NUM_THREADS=1 MALLOC_TOP_PAD_=67108864 $(BIN)/pytest --numprocesses 2 --dist loadfile \
		--no-loadscope-reorder --durations 15 -m 'not long'

test-long: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 -m long

# Needs the Debian packages python3-uhd, python3-venv, libuhd-dev, libboost-dev and g++.
test-uhd: $(UHD)/ready $(STUB)
	UHD_MODULE_PATH=$(dir $(STUB)) $(UHD)/bin/pytest tests/uhd/test_contract.py

# Needs python3-soapysdr, soapysdr0.8-module-rtlsdr, python3-venv, gcc and RADIOSURVEY_TEST_DATA.
test-soapy: $(UHD)/ready $(RTLSDR)
	LD_LIBRARY_PATH=$(abspath $(dir $(RTLSDR))) $(UHD)/bin/pytest tests/soapy/test_rtlsdr.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. `make pins PIN_FLAGS=--upgrade` takes the newest versions.
pins:
	bash .ci/pin $(PIN_FLAGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .venv
	$(call install,.venv,constraints.txt) --editable .
	touch $@

$(READY): .venv/installed
	$(call install,.venv,constraints.txt) --editable '.[dev,cluster]' safetensors
	$(call install,.venv,constraints.txt) $(TORCH) $(TORCH_INDEX:%=--extra-index-url %) || \
		echo "No processor build of PyTorch was found, so the networks' tests will be skipped." \
		"To run them, see docs/architecture.md."
	touch $@

$(UHD)/ready: pyproject.toml constraints-uhd.txt
	/usr/bin/python3 -m venv --clear --system-site-packages $(UHD)
	$(call install,$(UHD),constraints-uhd.txt) --editable . pytest hypothesis psutil \
		"numpy==$$(/usr/bin/python3 -c 'import numpy; print(numpy.__version__)')"
	touch $@

$(STUB): tests/uhd/stub_b200.cpp $(UHD)/ready
	mkdir -p $(dir $@)
	$(CXX) -std=c++17 -O2 -shared -fPIC $< -o $@ -luhd

$(RTLSDR): tests/soapy/stub_librtlsdr.c $(UHD)/ready
	mkdir -p $(dir $@)
	$(CC) -O2 -Wall -shared -fPIC $< -o $@ -lm
