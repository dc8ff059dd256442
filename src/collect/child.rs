//! [`Runner`]: runs a compiler in a child process, with a deadline.

use std::{
    io::{self, Read},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use crate::driver::os;

/// A compiler's first error comes early, and its list of macros is about 30 kB long.
const MOST_OUTPUT: u64 = 256 << 10;
const POLL: Duration = Duration::from_millis(5);
/// A daemon that the child started, such as sccache's, can keep the pipe open.
const DRAIN: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub timeout: Duration,
    pub cancelled: &'a dyn Fn() -> bool,
}

pub struct Ended {
    pub succeeded: bool,
    /// Standard output and standard error together.
    pub output: String,
}

impl Runner<'_> {
    /// Runs `command` with no input. One that cannot start has failed. The error says why there is
    /// no result.
    pub fn run(self, mut command: Command) -> Result<Ended, String> {
        let name = command.get_program().to_string_lossy().into_owned();
        let no_result = |cause: io::Error| format!("{name} could not be watched: {cause}");
        let (mut reader, writer) = io::pipe().map_err(no_result)?;
        command.stdin(Stdio::null()).stdout(writer.try_clone().map_err(no_result)?).stderr(writer);
        // The errors are searched for English words.
        command.env("LC_ALL", "C");
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let (sender, receiver) = mpsc::channel();
        let read = move || {
            let mut bytes = Vec::new();
            let _ = reader.by_ref().take(MOST_OUTPUT).read_to_end(&mut bytes);
            let _ = sender.send(bytes);
            let _ = io::copy(&mut reader, &mut io::sink());
        };
        thread::Builder::new().spawn(read).map_err(no_result)?;
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(cause) => {
                return Ok(Ended { succeeded: false, output: format!("{name}: {cause}") });
            }
        };
        // The command holds the pipe's other end.
        drop(command);
        let started = Instant::now();
        loop {
            if let Some(status) = child.try_wait().map_err(no_result)? {
                let bytes = receiver.recv_timeout(DRAIN).unwrap_or_default();
                let output = String::from_utf8_lossy(&bytes).into_owned();
                return Ok(Ended { succeeded: status.success(), output });
            }
            if started.elapsed() > self.timeout || (self.cancelled)() {
                os::end_group(&mut child);
                return Err(format!("{name} did not finish in {} s", self.timeout.as_secs_f64()));
            }
            thread::sleep(POLL);
        }
    }
}
