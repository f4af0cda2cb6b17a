# The R package: `make r-package` and `make test-r`. docs/releasing.md lists them.
#
# They install R from conda-forge into build/r-env. R_PREFIX=/usr uses an R that is there already.

R_PACKAGES = r-base=4.5 r-data.table r-jsonlite r-knitr r-lightgbm r-matrix r-mlr3 r-pak \
    r-palmerpenguins r-parsnip r-r6 r-remotes r-roxygen2 r-survival r-testthat r-tune r-vip \
    qpdf ccache
R_PREFIX ?= $(CURDIR)/build/r-env

# R's folder may hold a Python of its own, so ours is looked up before it joins the path.
WITH_R = export PYTHON="$$(command -v $(python))" PATH="$(R_PREFIX)/bin:$$PATH" \
    R_MAKEVARS_USER=$(CURDIR)/tests/r/Makevars MAKEFLAGS=-j$(JOBS);

# A background job starts with SIGINT ignored, R leaves it so, and the tests interrupt R.
INTERRUPTIBLE = env --default-signal=INT

.PHONY: r-package test-r test-r-gpu

$(R_PREFIX)/bin/Rscript:
	micromamba create --quiet --yes --prefix $(R_PREFIX) --channel conda-forge $(R_PACKAGES)

r-package: $(call installed,build) $(R_PREFIX)/bin/Rscript
	$(WITH_R) "$$PYTHON" tools/build_r_package.py

test-r: r-package
	@$(MAKE) all emulator
	$(WITH_R) $(INTERRUPTIBLE) tests/r/check.sh
	$(WITH_R) $(INTERRUPTIBLE) $(CHECKOUT) EMULATOR=$(CURDIR)/$(EMULATOR) \
	    R_LIBS=$(CURDIR)/build/r/quickwood.Rcheck TESTTHAT_EDITION=3 \
	    Rscript -e 'testthat::test_dir("tests/r", reporter = "summary")'

# The package's own tests, with every model that leaves the choice to `auto` on this machine's GPU.
test-r-gpu: r-package
	mkdir -p build/r/library
	$(WITH_R) R CMD INSTALL --library=build/r/library build/r/quickwood
	$(WITH_R) cd clients/r/tests && $(INTERRUPTIBLE) QUICKWOOD_AUTO_GPU=1 \
	    R_LIBS=$(CURDIR)/build/r/library TESTTHAT_EDITION=3 Rscript -e 'library(quickwood)' \
	    -e 'stopifnot(nrow(print(quickwood_devices())) > 0); testthat::test_check("quickwood")'
