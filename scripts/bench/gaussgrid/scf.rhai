// A whole SCF for a box of water, in TZV2P at 280 Ry with the LDA: from the atoms to the converged energy.
//
// The waters are generated. With `data` they are those of CP2K's benchmarks.
import "shared/water" as water;
let quick = param("quick", false, "Take one water");
let data = param("data", (), "A folder with h2o-32.xyz, h2o-64.xyz and CP2K's BASIS_SETS");
let on_gpu = device() == "cuda";
let waters = param("waters", (), "By default 64 on a GPU, and 32 on the CPU", #{ like: 0 }) ?? if quick { 1 } else if on_gpu { 64 } else { 32 };

let settings = #{
    basis_file: "../../gaussgrid/shared/basis.txt", potential_file: "../../gaussgrid/shared/potentials.txt",
    basis: "TZV2P-GTH", cutoff: 280.Ry, rel_cutoff: 30.Ry,
} + if waters == 1 {
    #{ atoms: read("../../gaussgrid/shared/water.xyz"), cell: [6, 6, 6].angstrom }
} else if data != () {
    water::from_files(data, #{ waters: waters })
} else {
    water::generated(waters)
};
// CP2K's energies for a molecule. For other boxes it is a lone one's, which neighbours change by a few hundredths.
let right = if data != () && waters == 32 { -550.519105513 / 32 } else { -17.17854457 };
let allowed = if waters == 1 || data != () && waters == 32 { 2e-6 } else { 0.05 };
let start = wall_time();
let engine = simulation().add("dft", settings);
let each = engine.energy().value("Ha") / waters;
report(`SCF of ${waters} waters`, #{
    seconds: (wall_time() - start).value("s"), target_seconds: if on_gpu && waters == 64 { 15 },
    bytes: if on_gpu { memory_use().peak_device } else { memory_use().peak_host },
    correct: abs(each - right) < allowed,
});
