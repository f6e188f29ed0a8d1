#!/usr/bin/env bash
# Starts a Slurm of one node in the working folder, as root, and sweeps through it with a time limit that forces a requeue.
set -euo pipefail
consort=$1 here=$PWD host=$(hostname -s)
export SLURM_CONF=$here/slurm.conf
trap 'scancel --user=root || true; sleep 2; kill $(jobs -p) 2>/dev/null; wait' EXIT

chmod 755 .
mkdir state spool
head -c 1024 /dev/urandom >key
chmod 600 key
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$here/munge,cred_expire=10
StateSaveLocation=$here/state
SlurmdSpoolDir=$here/spool
SlurmctldPidFile=$here/controller.pid
SlurmdPidFile=$here/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName=$host NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=$host Default=YES State=UP
END
munged -F -f --key-file=key --socket=munge --pid-file=munge.pid --seed-file=seed 2>munge.log &
sleep 1
slurmctld -D >controller.log 2>&1 &
slurmd -D -N "$host" >node.log 2>&1 &
for _ in $(seq 60); do [ "$(sinfo -h -o %T 2>/dev/null)" = idle ] && break; sleep 1; done

# Member 0 counts slowly until it is resumed, which it tells by the script's clock starting afresh.
cat >s.rhai <<'END'
let slow = param("slow", 0, "");
let sim = simulation();
sim.state.count = 0;
sim.state.clock = 0.s;
sim.state.was_resumed = false;
sim.every(1.s, || {
    let start = wall_time();
    if start < sim.state.clock { sim.state.was_resumed = true; }
    while slow == 1 && !sim.state.was_resumed && wall_time() < start + 100.ms {}
    sim.state.count += 1;
    sim.state.clock = wall_time();
});
sim.run(2000.s);
report("count", sim.state.count);
report("was_resumed", sim.state.was_resumed);
END
"$consort" sweep s.rhai --vary slow=1,0,2,3 --slurm --per-task 2 --jobs 1 --device cpu --out all \
    --sbatch=--time=1 --sbatch=--signal=B:USR1@50
for _ in $(seq 240); do [ -z "$(squeue -h)" ] && break; sleep 1; done
cat all/task-*.log all/members.csv
[ "$(cut -d, -f5- all/members.csv | tail -n +2 | xargs)" = "done,2000.0,true$(printf ' done,2000.0,false%.0s' 1 2 3)" ]
echo "as it should be"
