#!/usr/bin/env bash
# The binding study as a Slurm array. Build with tools/run first, and submit from the checkout:
#   sbatch examples/binding.sbatch --out /shared/binding [OPTION...]
# Each task takes one of 24 shards; for another number, set SHARDS and --array to match. Submit a task again to finish it.
#SBATCH --job-name=gestalt-binding
#SBATCH --array=0-23
#SBATCH --cpus-per-task=1
#SBATCH --mem=2G
#SBATCH --time=3:00:00
set -euo pipefail

exec "${GESTALT:-build/gestalt}" bind study --threads "${SLURM_CPUS_PER_TASK:-1}" \
  --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-24}" "$@"
