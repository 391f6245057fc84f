#!/bin/bash
# Runs the regression, writes its reports to reports/, and deletes the runs that are over 30 days
# old. Exits with 1 unless every test passed. Start it from cron, with torc on the PATH.
set -euo pipefail
cd "$(dirname "$0")"
mkdir -p reports

# A namespace of its own keeps the deletion away from your other workflows.
export TORC_NAMESPACE=${TORC_NAMESPACE:-nightly}

# Last night's run may still be using this folder.
exec 9> reports/lock
flock --nonblock 9 || { echo "The last regression is still running" >&2; exit 1; }

torc limits set simulator 4
status=0
torc run regression.yaml -j 4 -f json > reports/summary.json || status=$?
id=$(grep -oP '"workflow_id": *\K\d+' reports/summary.json)

torc results list "$id" -f junit > reports/junit.xml
torc delete --older-than "${KEEP:-30d}" --logs --no-prompts
exit $status
