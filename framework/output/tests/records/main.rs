//! Tests of recordings, on generated values. One that lacks a tool is skipped, with the reason.

mod cases;
mod failures;
mod folders;
mod readers;
mod resumes;
mod round_trips;

use std::env::{var, var_os};
use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Completion, Trial};

/// Trials named after functions, which take an empty folder. One may need an environment variable.
macro_rules! trials {
    ($($module:ident::$function:ident $([$need:expr])?),* $(,)?) => {
        vec![$(trial(concat!(stringify!($module), "::", stringify!($function)), &[$($need)?], $module::$function)),*]
    };
}

const PYTHON: &str = "CONSORT_TEST_PYTHON";
const BROWSER: &str = "CONSORT_TEST_BROWSER";
/// Tests that need a process of their own run this binary again, with one of these roles.
const ROLE: &str = "CONSORT_TEST_ROLE";

fn trial(name: &str, needs: &'static [&str], test: fn(&Path)) -> Trial {
    Trial::ignorable_test(name, move || {
        if let Some(need) = needs.iter().find(|need| var_os(need).is_none()) {
            assert!(var_os("CI").is_none() || *need != PYTHON, "{need} is not set");
            return Ok(Completion::ignored_with(format!("skipped: {need} is not set")));
        }
        test(tempfile::tempdir().unwrap().path());
        Ok(Completion::Completed)
    })
}

fn own_process(role: &str, folder: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(ROLE, role).current_dir(folder);
    command
}

fn main() {
    match var(ROLE).as_deref() {
        Ok("endless") => return resumes::endless(),
        Ok("limited") => return failures::limited(),
        Ok("sample") => return readers::sample(Path::new("run")),
        Ok("speed") => return round_trips::speed(),
        _ => {}
    }
    let trials = trials![
        round_trips::every_layout_reads_back,
        round_trips::large_and_many_frames_cross_chunks,
        round_trips::frames_appear_without_a_flush,
        round_trips::time_axes_follow_the_clocks,
        round_trips::times_need_no_zarr,
        resumes::a_resumed_run_has_the_same_bytes,
        resumes::a_killed_run_resumes_to_the_same_bytes,
        resumes::missing_or_short_files_refuse_a_resume,
        failures::bad_declarations_are_refused,
        failures::bad_frames_and_plots_are_errors,
        failures::a_failed_write_keeps_earlier_frames,
        failures::a_size_limit_leaves_whole_rows,
        folders::one_run_at_a_time,
        folders::a_refused_run_leaves_no_trace,
        folders::force_clears_a_killed_run,
        readers::the_report_shows_every_recording,
        readers::xarray_and_vtk_open_every_layout[PYTHON],
        readers::xarray_opens_a_running_or_killed_run[PYTHON],
        readers::a_browser_plays_the_films[BROWSER],
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
