#!/bin/bash
#SBATCH --job-name=consort
#SBATCH --array=0-LAST_TASK
#SBATCH --output=task-%a.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@120

# Before the time limit the members write their checkpoints, and the task is then queued again.
COMMAND --share "$SLURM_ARRAY_TASK_ID/TASK_COUNT" &
sweep=$!
trap 'is_out_of_time=1; kill -USR1 $sweep' USR1
trap 'kill -TERM $sweep' TERM
while kill -0 $sweep 2>/dev/null; do wait $sweep; done
wait $sweep
status=$?
if [ $status = 75 ] && [ -n "$is_out_of_time" ]; then
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit $status
