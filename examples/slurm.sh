#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=16 --mem=64G --time=04:00:00

# Runs a Dask scheduler and `certify` on the first node, and a worker for each task. Submit it from
# a folder that all nodes share. If it reaches its time limit, submit it again and it resumes.
#
# --mem is for each node. It must hold 16 workers, each with its own copy of the model and its
# libraries, and on the first node the data too. Without it, many sites give a job too little.
#
# Compute nodes often have no network, so fetch a named data set on the login node first:
#     GRAPHCERT_CACHE=$PWD/data graphcert inspect MUTAG
export GRAPHCERT_CACHE="$PWD/data"

# Port 0 is any free one, since other jobs may share the node. The file tells which.
info="$PWD/scheduler-$SLURM_JOB_ID.json"
rm -f "$info"
dask scheduler --host "$(hostname)" --port 0 --scheduler-file "$info" \
    --no-dashboard --dashboard-address 127.0.0.1:0 &
scheduler=$!
trap 'kill $(jobs -p)' EXIT
until address=$(grep -so -m 1 'tcp://[^"]*' "$info"); do
    kill -0 "$scheduler" || exit 1
    sleep 1
done

# Numba's cache has no lock, so each process compiles into its own, on its node's disk.
own_cache='export NUMBA_CACHE_DIR=$(mktemp -d); trap "rm -r $NUMBA_CACHE_DIR" EXIT; "$@"'
srun bash -c "$own_cache" - dask worker "$address" --nthreads 1 --no-dashboard --death-timeout 120 &
bash -c "$own_cache" - graphcert certify MUTAG --model gin.safetensors \
    --scheduler "$address" --out runs/slurm
