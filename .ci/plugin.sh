#!/usr/bin/env bash
# Installs our wheel and the example plugin into a clean environment, and calls the plugin as a user would.
set -euo pipefail

repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$repository/examples/chess-expert" plugin
unset PYTHONPATH "${!CONDUCTOR_@}" "${!OPENAI_@}"
export CONDUCTOR_HOME=$scratch/home

if command -v uv >/dev/null; then
    uv build --quiet --wheel --out-dir dist "$repository"
    uv venv --quiet --python "$(command -v python3)" venv
    uv pip install --quiet --python venv dist/*.whl ./plugin
else
    python3 -m venv venv
    venv/bin/pip wheel --quiet --no-deps --wheel-dir dist "$repository"
    venv/bin/pip install --quiet --no-compile dist/*.whl ./plugin
fi

# expect STATUS TEXT COMMAND...
expect() {
    local wanted=$1 text=$2 status=0 output
    shift 2
    output=$("$@" 2>&1) || status=$?
    if [[ $status != "$wanted" || $output != *"$text"* ]]; then
        printf 'Expected status %s and "%s" from: %s\nGot status %s and:\n%s\n' "$wanted" "$text" "$*" "$status" "$output" >&2
        exit 1
    fi
    echo "ok: $*"
}

conductor=venv/bin/conductor
expect 0 "Plays moves on a real board" $conductor experts
expect 0 "Mates in one: Qh4#" $conductor expert Chess "1. f3 e5 2. g4"
expect 1 "Ke3 is not legal" $conductor expert Chess "1. e4 e5 2. Ke3"
expect 0 "board.svg" env CONDUCTOR_OPTIONS__CHESS__PICTURE_SIZE=123 \
    $conductor expert Chess '{"game": "1. e4", "picture": true}' --out pictures
expect 0 'width="123"' cat pictures/board.svg
expect 1 "valid boolean" $conductor expert Chess '{"game": "1. e4", "picture": "big"}'
expect 2 "Its options: picture_size" env CONDUCTOR_OPTIONS__CHESS__SIZE=1 $conductor expert Chess "1. e4"
expect 1 "switched off" env CONDUCTOR_ALLOWED_EXPERTS='["calculator"]' $conductor expert Chess "1. e4"
expect 0 "1024" $conductor expert Calculator "2^10"
venv/bin/pytest --quiet plugin
