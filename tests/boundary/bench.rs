//! What crossing the boundary costs: `cargo bench --bench boundary -- target/release/libconsort_probe.so`.

use std::ffi::{CString, c_void};
use std::time::Instant;

use consort_formats::Datum;
use consort_host::device::{self, Request};
use consort_host::time::Simulation;
use consort_host::{Instance, Origin, Registry, Runtime};
use cudarc::driver::result::{self, module, stream};

const ROUNDS: usize = 201;
/// Few enough that the driver's queue never fills.
const LAUNCHES: u32 = 200;
const CALLS: u32 = 10_000;

/// It takes what the probe's kernel does.
const PTX: &str = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry rise(.param .u64 a, .param .u64 b, .param .f64 c) { ret; }";

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn mean_seconds(count: u32, mut work: impl FnMut()) -> f64 {
    let start = Instant::now();
    (0..count).for_each(|_| work());
    start.elapsed().as_secs_f64() / f64::from(count)
}

/// A round of launches through cudarc's thinnest wrapper, in the context that the host has made current.
fn own_launches() -> impl FnMut() -> f64 {
    let (ptx, name) = (CString::new(PTX).unwrap(), CString::new("rise").unwrap());
    // SAFETY: the text is PTX, and the module is never unloaded.
    let kernel =
        unsafe { module::get_function(module::load_data(ptx.as_ptr().cast()).unwrap(), name) }.unwrap();
    let queue = stream::create(stream::StreamKind::NonBlocking).unwrap();
    move || {
        let mut values = [0u64; 3];
        let seconds = mean_seconds(LAUNCHES, || {
            let mut arguments = values.each_mut().map(|own| std::ptr::from_mut(own).cast::<c_void>());
            // SAFETY: the kernel takes three words, and does nothing with them.
            unsafe { result::launch_kernel(kernel, (1, 1, 1), (256, 1, 1), 0, queue, &mut arguments) }
                .unwrap();
        });
        // SAFETY: the stream is never destroyed.
        unsafe { stream::synchronize(queue) }.unwrap();
        seconds
    }
}

fn main() {
    let Some(library) = std::env::args().find(|own| own.ends_with(".so")) else {
        return println!("skipped: give the library that `cargo build --release -p consort-probe` makes");
    };
    let (mut registry, runtime) =
        (Registry::default(), Runtime::new(device::select(Request::Auto).unwrap().device, 1));
    registry.load(library.as_ref(), Origin::Bundled).unwrap();
    let instance =
        Instance::create(&runtime, registry.engine("probe").unwrap(), &[], &|path| path.into()).unwrap();
    let member = Simulation::new(&runtime).add("probe", None, Some(instance)).unwrap();
    let engine = member.engine.as_ref().unwrap();
    let timed = |command: &str, count: u32| {
        let given = [("count".to_owned(), Datum::Integer(count.into()))];
        let seconds =
            member.command(engine, engine.declared_command(command).unwrap(), &given, &|path| path.into());
        seconds.unwrap().quantity().unwrap().value
    };
    let inwards = (0..ROUNDS)
        .map(|_| mean_seconds(CALLS, || _ = std::hint::black_box(engine.field("height").unwrap())));
    println!("the host asks an engine for a field: {:.0} ns", 1e9 * median(inwards.collect()));
    println!(
        "an engine asks the host for a buffer: {:.0} ns",
        1e9 * median((0..ROUNDS).map(|_| timed("time_calls", CALLS)).collect())
    );
    if !runtime.has_gpu() {
        return println!("launches are skipped: there is no GPU");
    }
    let mut own = own_launches();
    let (through, direct) = (0..ROUNDS).map(|_| (timed("time_launches", LAUNCHES), own())).unzip();
    let [through, direct] = [through, direct].map(|times| 1e9 * median(times));
    println!(
        "a launch: {through:.0} ns, and through cudarc {direct:.0} ns: {:+.1}%",
        100.0 * (through / direct - 1.0)
    );
}
