# Make only creates .venv and calls the edgeasc commands. docs/commands.md lists the variables.
PYTHON ?= python3.11
RUN ?= runs/default
DATA ?=
RECIPE ?=
BOARD ?=
PORT ?=
AUDIO ?=
RECORD ?=

BIN := .venv/bin
EDGEASC := $(BIN)/edgeasc

# A variable's text as one shell word, whatever it holds. Empty options and arguments are left out.
word_of = $(subst '''~/,"$$HOME"'/,'''$(subst ','"'"',$(value $1))')
option = $(if $(value $2),--$1=$(call word_of,$2))
argument = $(if $(value $1),-- $(call word_of,$1))
RUN_OPTION = $(call option,run,RUN)
STAGE_OPTIONS = $(RUN_OPTION) $(call option,recipe,RECIPE)
unexport RUN DATA RECIPE BOARD PORT AUDIO RECORD

.PHONY: dataset model export verify flash listen report test lint bench lock
.NOTPARALLEL:

dataset: .venv/has-train
	@$(EDGEASC) dataset $(STAGE_OPTIONS) $(call argument,DATA)

model: .venv/has-train
	@$(EDGEASC) train $(STAGE_OPTIONS)

export: .venv/has-train
	@$(EDGEASC) export $(STAGE_OPTIONS) $(call option,board,BOARD)

verify: .venv/has-train
	@$(EDGEASC) verify $(STAGE_OPTIONS) $(call option,port,PORT)

flash: .venv/has-flash
	@$(EDGEASC) flash $(RUN_OPTION) $(call option,port,PORT)

listen: .venv/has-train
	@$(EDGEASC) listen $(RUN_OPTION) $(call option,port,PORT) $(call option,record,RECORD) \
		$(call argument,AUDIO)

report: .venv/has-train
	@$(EDGEASC) report $(RUN_OPTION)

test: .venv/has-dev
	$(BIN)/pytest -n auto --dist loadgroup

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	find boards examples firmware_gen tests -name '*.[ch]' -exec $(BIN)/clang-format --dry-run -Werror {} +

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --all-extras --no-header --no-annotate \
		--python-version 3.11 pyproject.toml -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --python .venv --compile-bytecode --constraint constraints.txt --editable '.[$*]' >&2
	@touch $@
