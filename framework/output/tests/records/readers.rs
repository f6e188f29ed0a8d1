//! Other programs open what is recorded. Their checks are in `tests/python`.

use std::env::var_os;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use consort_formats::Datum;
use consort_output::record::{Declaration, Formats, Frame, Layout, Places};
use consort_output::{Manifest, Outcome, Plot, RunFolder, Style};

use crate::cases::*;
use crate::resumes::start_endless;

fn python(script: &str, folder: &Path, arguments: &[&str]) -> Output {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/python").join(script);
    Command::new(var_os(crate::PYTHON).unwrap())
        .arg(script)
        .args(arguments)
        .current_dir(folder)
        .output()
        .unwrap()
}

#[track_caller]
fn succeeded(ran: Output) {
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
}

pub fn xarray_and_vtk_open_every_layout(path: &Path) {
    let mut empty = begin(&path.join("empty"));
    empty.flush().unwrap();
    let mut first = begin(&path.join("first"));
    advance(&mut first, 0..1).and_then(|()| first.flush()).unwrap();
    let mut folder = begin(&path.join("run"));
    folder.declare(declaration("never", Layout::Scalar, ZARR)).unwrap();
    advance(&mut folder, 0..90).unwrap();
    let last = folder.frame(consort_output::record::Recording(3), 89).unwrap();
    folder.report("last", last).unwrap();
    let what = Declaration {
        group: "large".into(),
        ..declaration("heat", Layout::Grid(grid([211, 100, 100])), ZARR)
    };
    let large = folder.declare(what.clone()).unwrap();
    folder.append(large, frame(&what, 2_110_000, 0)).unwrap();
    folder.finish(Manifest::default()).unwrap();
    succeeded(python("recordings.py", path, &["layouts"]));
}

pub fn xarray_opens_a_running_or_killed_run(path: &Path) {
    let mut child = start_endless(path);
    let running = python("recordings.py", path, &["whole", "15"]);
    child.kill().and_then(|()| child.wait()).unwrap();
    succeeded(running);
    succeeded(python("recordings.py", path, &["whole", "1"]));
}

/// A stopped run with something worth looking at in each kind of picture.
pub fn sample(path: &Path) {
    let mut folder = RunFolder::at(path, true).unwrap();
    let nodes: Vec<_> = (0..41 * 9)
        .map(|n| (f64::from(n / 9), f64::from(n % 9)))
        .map(|(i, j)| [5e5 + 10.0 * i, 4e6 + 8.0 * j + 50.0 * (i / 6.0).sin(), 0.0])
        .collect();
    let corners = (0..40 * 9).filter(|n| n % 9 < 8).map(|n| [n, n + 9, n + 10, n + 1]).collect();
    let none = Formats::default();
    let dated = |what| Declaration { calendar: Some("2026-03-01T00:00:00Z".into()), unit: unit("m"), ..what };
    let recordings = [
        declaration("plate", Layout::Grid(grid([60, 80, 1])), none),
        dated(declaration("level", Layout::Mesh { nodes, corners, length: unit("m") }, none)),
        declaration("eggs", Layout::Points { length: unit("µm"), ragged: true }, none),
        dated(declaration("gauges", Layout::Labelled(names("inlet;<weir>;outlet")), none)),
        declaration("noise", Layout::Scalar, none),
    ]
    .map(|what| folder.declare(what).unwrap());
    let of = |seconds, count: i32, value: &dyn Fn(f64) -> f64| {
        plain(seconds, (0..count).flat_map(|i| (value(i.into()) as f32).to_le_bytes()).collect())
    };
    for n in 0..=100 {
        let (t, seconds) = (f64::from(n) / 100.0, f64::from(n) * 1800.0);
        let warmth = |i: f64| {
            (-(((i / 80.0).floor() - 15.0 - 30.0 * t).powi(2) + (i % 80.0 - 50.0).powi(2) / 4.0) / 90.0).exp()
        };
        let spiral = |i: f64| [i.sqrt() * (2.4 * i + t).cos(), i.sqrt() * (2.4 * i + t).sin(), 0.0];
        let places = Places {
            ids: (0..5 * i64::from(n)).collect(),
            positions: (0..5 * n).map(|i| spiral(i.into())).collect(),
            diameters: Vec::new(),
        };
        let frames = [
            of(seconds, 4800, &|i| 290.0 + 60.0 * warmth(i) * (1.0 - t / 2.0)),
            of(seconds, 320, &|i| (i / 40.0 - 6.0 * t).sin() * (0.3 + t)),
            Frame { points: Some(places), ..of(seconds, 5 * n, &|i| 300.0 + i / 20.0) },
            of(seconds, 3, &|i| 2.0 + (9.0 * t - i).sin() / (1.0 + i)),
        ];
        recordings
            .iter()
            .zip(frames)
            .for_each(|(&recording, frame)| folder.append(recording, frame).unwrap());
    }
    for n in 0..50_000 {
        let value = if n == 31_234 {
            1000.0
        } else {
            300.0 + 40.0 * (f64::from(n) / 3000.0).sin() + f64::from(n * 7919 % 31)
        };
        folder.append(recordings[4], of(f64::from(n) * 1e-12, 1, &|_| value)).unwrap();
    }
    let sizes = || (0..7).map(|n| 0.5f64.powi(n));
    for (name, order, style) in [("measured", 1.9, Style::Points), ("second order", 2.0, Style::Line)] {
        let plain = plot(column(sizes(), "m"), name, column(sizes().map(|size| size.powf(order)), "K"));
        folder.plot("Convergence", Plot { style, log_x: true, log_y: true, ..plain }).unwrap();
    }
    folder.report("steps", Datum::Integer(50_000)).unwrap();
    let mut manifest = Manifest {
        outcome: Outcome::Stopped("the time limit was reached".into()),
        resumes: 2,
        device: "cpu".into(),
        seconds: 10.0,
        timings: vec![("river".into(), 6.5), ("eggs".into(), 2.25), ("recording".into(), 0.4)],
        warnings: vec!["3 eggs left the mesh".into()],
        ..Manifest::default()
    };
    manifest.script.path = "sample.rhai".into();
    folder.finish(manifest).unwrap();
}

pub fn the_report_shows_every_recording(path: &Path) {
    sample(path);
    let page = fs::read_to_string(path.join("report.html")).unwrap();
    let fragments = [
        "plate [K]",
        "time [ns]",
        "Mar 2 00:00",
        "&lt;weir&gt;",
        "second order",
        "65.0%",
        "3 eggs",
        "t = 50 h",
    ];
    for fragment in fragments {
        assert!(page.contains(fragment), "{fragment} is missing");
    }
    // The one spike among 50 000 values sets the axis.
    assert!(page.contains(">1000</text>"));
    assert_eq!(page.matches("class=\"film\"").count(), 3);
    assert!(page.len() < 1_000_000 && !page.contains(" NaN") && !page.contains("src="));
}

pub fn a_browser_plays_the_films(path: &Path) {
    const DRIVER: &str = r#"<script>
        const films = [...document.querySelectorAll(".film")];
        const shown = (film) => [film.querySelector("image").getAttribute("href"), film.querySelector("output").value];
        const changed = (film, before) => shown(film).every((now, k) => now !== before[k]);
        const moved = films.filter((film) => {
            const [before, slider] = [shown(film), film.querySelector("input")];
            slider.value = 3;
            slider.dispatchEvent(new Event("input"));
            return changed(film, before);
        });
        const before = films.map(shown);
        films.forEach((film) => film.querySelector("button").click());
        setTimeout(async () => {
            const played = films.filter((film, n) => changed(film, before[n]));
            await Promise.all(films.map((film) => new Promise((onload) => Object.assign(new Image(), { onload, src: shown(film)[0] }))));
            document.title = `moved ${moved.length}, played ${played.length}`;
        }, 500);
    </script>"#;
    sample(path);
    let page = path.join("driven.html");
    fs::write(&page, fs::read_to_string(path.join("report.html")).unwrap() + DRIVER).unwrap();
    let flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update \
                 --disable-sync --no-first-run --enable-logging=stderr --virtual-time-budget=3000 --dump-dom";
    let mut browser = Command::new(var_os(crate::BROWSER).unwrap());
    browser.args(flags.split_whitespace()).arg(format!("--user-data-dir={}", path.join("profile").display()));
    let ran = browser.arg(format!("file://{}", page.display())).output().unwrap();
    let log = String::from_utf8_lossy(&ran.stderr);
    assert!(!log.contains("CONSOLE") && !log.contains("Uncaught"), "{log}");
    assert!(String::from_utf8_lossy(&ran.stdout).contains("<title>moved 3, played 3</title>"), "{log}");
}
