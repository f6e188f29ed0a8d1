//! Runs members side by side, each as a process of its own, so that none can take the others with it.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use consort_formats::file::{unwritable, write_bytes};
use consort_host::monitor;
use consort_sdk::{Error, Result};

use super::plan::{Plan, Status, member_folder, status};
use crate::run::STOPPED;

pub struct Worker<'a> {
    pub plan: &'a Plan,
    /// The sweep's, as an absolute path.
    pub folder: &'a Path,
    /// For each member that runs at one time, its arguments for `run`.
    pub slots: Vec<Vec<OsString>>,
}

impl Worker<'_> {
    /// Those that are done are skipped, and those that were stopped go on.
    pub fn run(&self, members: &[usize]) -> Result<()> {
        let (next, ended, children): (_, _, Vec<_>) = (
            AtomicUsize::new(0),
            AtomicUsize::new(0),
            self.slots.iter().map(|_| AtomicU32::new(0)).collect(),
        );
        let work = |arguments: &[OsString], child: &AtomicU32| {
            while let Some(&member) =
                members.get(next.fetch_add(1, Relaxed)).filter(|_| !monitor::stop_requested())
            {
                if status(self.folder, member) != Status::Done {
                    self.run_one(member, arguments, child)?;
                }
                monitor::progress("members", (ended.fetch_add(1, Relaxed) + 1) as f64 / members.len() as f64);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = self
                .slots
                .iter()
                .zip(&children)
                .map(|(arguments, child)| scope.spawn(|| work(arguments, child)))
                .collect();
            while !threads.iter().all(|own| own.is_finished()) {
                std::thread::sleep(Duration::from_millis(20));
                for child in children
                    .iter()
                    .filter(|_| monitor::stop_requested())
                    .map(|own| own.swap(0, Relaxed))
                    .filter(|&own| own != 0)
                {
                    // SAFETY: it only sends a signal, to a child that asks for a checkpoint by it.
                    unsafe { libc::kill(child as libc::pid_t, libc::SIGTERM) };
                }
            }
            threads
                .into_iter()
                .try_for_each(|own| own.join().unwrap_or_else(|_| Err(Error::failed("a worker failed"))))
        })
    }

    fn run_one(&self, member: usize, arguments: &[OsString], child: &AtomicU32) -> Result<()> {
        let (plan, folder) = (self.plan, member_folder(self.folder, member));
        let [log, failed] = ["log", "failed"].map(|extension| folder.with_extension(extension));
        let file = std::fs::create_dir_all(self.folder.join("members"))
            .and_then(|()| File::options().append(true).create(true).open(&log));
        let [out, err] =
            file.and_then(|file| Ok([file.try_clone()?, file])).map_err(|error| unwritable(&log, &error))?;
        let (start, _) = (out.metadata().map_or(0, |own| own.len() as usize), std::fs::remove_file(&failed));
        let cannot = |error: std::io::Error| {
            Error::failed(format!("cannot run member {member} in {}: {error}", plan.working_folder.display()))
        };
        let mut command = Command::new(std::env::current_exe().map_err(cannot)?);
        command
            .current_dir(&plan.working_folder)
            .args(["run", "--resume", "--quiet", "--ranks=1", "--out"])
            .arg(&folder)
            .args(arguments);
        command.args(
            plan.settings
                .iter()
                .cloned()
                .chain(plan.varied(member))
                .map(|(name, value)| format!("--set={name}={value}")),
        );
        command.args(plan.from.iter().flat_map(|path| ["--from".as_ref(), path.as_os_str()]));
        command.arg(format!("--seed={}", plan.seed_of(member))).args(["--", &plan.script]);
        let mut running = command.stdin(Stdio::null()).stdout(out).stderr(err).spawn().map_err(cannot)?;
        child.store(running.id(), Relaxed);
        let exit = running.wait().map_err(cannot)?;
        child.store(0, Relaxed);
        // One that was asked to stop may have ended before it could say so.
        if exit.success() || exit.code() == Some(STOPPED.into()) || monitor::stop_requested() {
            return Ok(());
        }
        let said = std::fs::read(&log).unwrap_or_default();
        let said = String::from_utf8_lossy(said.get(start..).unwrap_or_default());
        let cause = said
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("error: "))
            .map_or(exit.to_string(), str::to_owned);
        tracing::warn!("member {member} failed: {cause}");
        write_bytes(&failed, cause)
    }
}
