#!/usr/bin/env bash
# Compares the files in $PATHS with the commit $BASE, and adds the answer to the job's summary.
set -euo pipefail

: "${BASE:?give the input base, since this event has no pull request}"
# A default checkout holds only the last commit.
git cat-file -e "$BASE^{commit}" 2>/dev/null || git fetch --quiet --depth=1 origin "$BASE"

arguments=(--against="$BASE" --markdown ${GPUS:+"--gpu=$GPUS"} ${DRIVER:+"--driver=$DRIVER"} --)
while IFS= read -r path; do
  [ -z "$path" ] || arguments+=("$path")
done <<<"$PATHS"
"$PYTHON" -m gpucompat diff --allow-unknown "${arguments[@]}" | tee -a "$GITHUB_STEP_SUMMARY"
