// The median time of `work`, after one run to warm up. `prepare` runs before each, untimed.
fn median_seconds(repeats, prepare, work) {
    let times = [];
    for repeat in 0..=repeats {
        prepare.call();
        let start = wall_time();
        work.call();
        if repeat > 0 {
            times.push((wall_time() - start).value("s"));
        }
    }
    times.sorted()[floor(repeats / 2)]
}

// The peak memory of the device that computes.
fn peak_bytes() {
    if device() == "cuda" { memory_use().peak_device } else { memory_use().peak_host }
}
