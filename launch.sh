#!/usr/bin/env bash
# ./launch.sh [ARGS]   install into .venv if needed, then run cgan-jax ARGS (with none: train on the example record)
# ./launch.sh test     the same set-up, then lint, types and tests
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
bin=$root/.venv/bin

if [ ! -x "$bin/pip" ]; then
  for python in "${PYTHON:-python3}" python3.13 python3.12 python3.11 ""; do
    [ -n "$python" ] || { echo "cgan-jax needs Python 3.11 or later. Install it, or set PYTHON to its path." >&2; exit 2; }
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
  done
  "$python" -m venv "$root/.venv"
fi

extras=""
driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | grep -m1 -o '^[0-9]*' || true)
if [ -n "$driver" ]; then
  # CUDA 13 needs driver 580. The two versions overwrite each other's files, so one that is installed stays.
  if [ "$driver" -lt 580 ] || compgen -G "$root/.venv/installed-cuda12*" >/dev/null; then extras=cuda12; else extras=cuda13; fi
fi
if [ "${1:-}" = test ]; then extras=${extras:+$extras,}dev; fi
installed=$root/.venv/installed-$extras
if ! cmp -s "$root/pyproject.toml" "$installed"; then
  echo "Installing into .venv; this takes a few minutes the first time" >&2
  "$bin/pip" install --quiet --editable "$root${extras:+[$extras]}" >&2
  cp "$root/pyproject.toml" "$installed"
fi

if [ "${1:-}" != test ]; then exec "$bin/cgan-jax" "$@"; fi
shift
cd "$root"
"$bin/ruff" check
"$bin/ruff" format --check
"$bin/mypy"
"$bin/lint-imports" --no-logo
exec "$bin/pytest" --numprocesses=2 --dist=loadfile "$@"
