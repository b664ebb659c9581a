#!/usr/bin/env bash
# ./launch.sh [ARGS]   install into .venv if needed, then run cgan-jax ARGS (with none: train on the example record)
# ./launch.sh test     the same set-up, then lint, types, the manual as a site, and tests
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
ask_cards() { nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null || true; }
driver=$(ask_cards driver_version | grep -m1 -o '^[0-9]*' || true)
if [ -n "$driver" ]; then
  # CUDA 13 needs driver 580 and compute capability 7.5, which a P100 or a V100 lacks.
  capability=$(ask_cards compute_cap | tr -d . | grep -x '[0-9]*' | sort -n | head -n 1 || true)
  if [ "$driver" -ge 580 ] && [ "${capability:-0}" -ge 75 ]; then extras=cuda13; else extras=cuda12; fi
  # The two versions overwrite each other's files. CUDA 12 runs everywhere, so it stays once it is installed.
  if compgen -G "$root/.venv/installed-cuda12*" >/dev/null; then extras=cuda12; fi
  if [ "$extras" = cuda12 ] && compgen -G "$root/.venv/installed-cuda13*" >/dev/null; then
    echo "This GPU needs CUDA 12, and .venv has CUDA 13. Delete $root/.venv, and run this again." >&2
    exit 2
  fi
fi
if [ "${1:-}" = test ]; then extras=${extras:+$extras,}dev,docs; fi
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
"$bin/mypy" &  # the slowest check, so the others take the second core
types=$!
trap wait EXIT
"$bin/lint-imports"
"$bin/sphinx-build" --quiet --fresh-env --fail-on-warning docs build/site
wait $types
exec "$bin/pytest" --numprocesses=2 --dist=loadfile --no-loadscope-reorder "$@"
