#!/usr/bin/env bash
# Three ranks share a sweep, and give the table that one does. Each member runs once.
set -euo pipefail
consort=$1
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1

echo 'print("ran"); report("value", param("a", 0, "") + random());' >s.rhai
"$consort" sweep s.rhai --vary a=1..4:4 --replicates 2 --device cpu --out one
mpirun.openmpi --mca oob_tcp_if_include lo -n 3 "$consort" sweep s.rhai --vary a=1..4:4 --replicates 2 --device cpu --out three
cmp one/members.csv three/members.csv
[ "$(cat three/members/*.log | grep -c ran)" = 8 ]
echo "as it should be"
