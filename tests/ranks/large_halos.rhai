// So many molecules cross the cuts that their mailboxes outgrow those that kernels reach on the host.
import "../rdme/shared/helpers" as h;

let run = h::make([16, 16, 6], #{ species: #{ A: 600000 } });
run.sim.run(3.s);
h::closes(run.cell);
write("A.npy", run.cell.A);
