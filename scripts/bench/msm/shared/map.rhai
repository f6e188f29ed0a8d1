// Times the map of Wn at 0.5 Å and a tolerance of 2e-3, and checks it against the exact sum.
// `known` holds the case's targets, and facts from an independent program.

fn run(n, repeats, known) {
    import "timing" as timing;
    import "water" as water;
    const TOLERANCE = 2e-3;
    let side = 6.25 * n;
    let msm = simulation().add("msm", #{ atoms: water::water(n), origin: [0, 0, 0].angstrom, counts: side, tolerance: TOLERANCE });

    // Each repeat is a new frame: nothing but the plan is kept, and the time includes the positions' upload.
    let position = msm.position.array();
    let new_frame = || msm.position = position;
    let computed = timing::median_seconds(repeats, new_frame, || msm.potential.compute());
    let fetched = if device() == "cuda" { timing::median_seconds(repeats, new_frame, || msm.potential.fetch()) };
    let bytes = timing::peak_bytes();

    let picked = 2654435761 * arange(4096) % side ** 3;
    let node = #{ x: picked % side, y: floor(picked / side) % side, z: floor(picked / side ** 2) };
    let exact = msm.exact_at(#{ x: node.x * 0.5.angstrom, y: node.y * 0.5.angstrom, z: node.z * 0.5.angstrom });
    let ours = msm.potential.flatten()[(node.x * side + node.y) * side + node.z];
    let far = exact.nearest >= 1.angstrom;
    let error = (ours - exact.potential)[far].rms() / exact.potential[far].rms();
    print(`W${n}: error ${error.digits(3)}`);
    let correct = error <= TOLERANCE && far.sum() == known.far_samples && abs(exact.potential[0].value("e/A") - known.at_origin) < 1e-7;

    let result = |seconds, target| #{ seconds: seconds, target_seconds: target, bytes: bytes, correct: correct };
    let counted = #{ work: timing::work(msm.plan(), side ** 3, 10) };
    if device() == "cuda" {
        report(`W${n} map, on the device`, result.call(computed, known.on_device) + counted);
        report(`W${n} map, on the host`, result.call(fetched, known.on_host) + counted);
    } else {
        report(`W${n} map, on the host`, result.call(computed, known.on_cpu) + counted);
        // A new file each time: replacing one would time the freeing of the old.
        let files = [];
        let written = timing::median_seconds(min(repeats, 3), || files.push(`map${files.len()}.dx`), || write(files[-1], msm.potential.to("kT/e", 298.15.K)));
        report(`W${n} OpenDX text`, result.call(written, known.dx_text));
    }
}
