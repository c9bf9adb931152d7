#!/usr/bin/env bash
# Runs a command with the project's Python environment and R library. Usage: in_env.sh VENV COMMAND...
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$(cd "$1" && pwd)
shift
export PATH="$venv/bin:$PATH" RETICULATE_PYTHON="$venv/bin/python" TZ="${TZ:-UTC}"
export R_LIBS="$root/.rlib/lib/R/library${R_LIBS:+:$R_LIBS}"
exec "$@"
