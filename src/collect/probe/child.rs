//! Runs one probe process and collects its messages.
//!
//! A [`Child`] reads the process's standard output on a thread. Its [`Ending`] says how it stopped.

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader},
    process::{self, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::message::{Job, Message};
use crate::{collect::host::Variables, driver::os};

/// How a probe process stopped.
#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Done,
    /// It exited early. Holds the signal's name or the exit status.
    Died(String),
    /// It was killed after this many seconds.
    TimedOut(f64),
    /// It could not start. Holds the reason.
    NotStarted(String),
}

/// A running probe process, which is killed on drop.
pub struct Child {
    process: process::Child,
    reader: Option<JoinHandle<()>>,
    incoming: Receiver<Message>,
    pub messages: Vec<Message>,
    pub ending: Option<Ending>,
}

impl Child {
    /// Runs `command` with the job as one more argument.
    pub fn spawn(command: &[OsString], job: &Job, variables: &Variables) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        command.args(arguments).arg(serde_json::to_string(job)?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        for (name, value) in variables.changed_since_start() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if job.launch {
            // Compiling the test kernel would otherwise leave a file in the user's home.
            command.env("CUDA_CACHE_DISABLE", "1");
        }
        detach_from_terminal(&mut command);

        let mut process = command.spawn()?;
        let output = BufReader::new(process.stdout.take().expect("it was piped"));
        let (sender, incoming) = mpsc::channel();
        let mut child =
            Self { process, reader: None, incoming, messages: Vec::new(), ending: None };
        child.reader = Some(thread::Builder::new().spawn(move || {
            let lines = output.split(b'\n').map_while(Result::ok);
            for message in lines.filter_map(|line| serde_json::from_slice(&line).ok()) {
                let is_last = message == Message::Done;
                if sender.send(message).is_err() || is_last {
                    break;
                }
            }
        })?);
        Ok(child)
    }

    /// Collects messages until the child ends or the time `until` comes.
    pub fn listen(&mut self, until: Instant) {
        while self.ending.is_none() {
            match self.incoming.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok(Message::Done) => self.ending = Some(Ending::Done),
                Ok(message) => self.messages.push(message),
                Err(RecvTimeoutError::Timeout) => return,
                Err(RecvTimeoutError::Disconnected) => {
                    let status = os::wait_briefly(&mut self.process);
                    let how = status.map_or("an unknown exit status".to_owned(), describe);
                    self.ending = Some(if self.messages.is_empty() {
                        Ending::NotStarted(format!("it ended with {how}"))
                    } else {
                        Ending::Died(how)
                    });
                }
            }
        }
    }

    pub fn give_up(&mut self, after: Duration) {
        if self.ending.is_none() {
            self.ending = Some(Ending::TimedOut(after.as_secs_f64()));
            let _ = self.process.kill();
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        os::end_child(&mut self.process);
        // Python warns about a fork while another thread lives. A stuck reader cannot be joined.
        if self.ending == Some(Ending::Done) {
            self.reader.take().map(JoinHandle::join);
        }
    }
}

/// Keeps Ctrl-C from reaching the child, whose death would look like a driver crash.
#[cfg(unix)]
fn detach_from_terminal(command: &mut Command) {
    std::os::unix::process::CommandExt::process_group(command, 0);
}

#[cfg(windows)]
fn detach_from_terminal(command: &mut Command) {
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    std::os::windows::process::CommandExt::creation_flags(command, CREATE_NO_WINDOW);
}

/// An exit status in words: `SIGSEGV`, or `exit status 1`.
fn describe(status: ExitStatus) -> String {
    // The standard library writes "signal: 11 (SIGSEGV)" and "exit status: 1", or on Windows
    // "exit code: 1".
    let text = status.to_string().replace("exit code", "exit status");
    let name = text.split(['(', ')']).find(|part| part.starts_with("SIG"));
    name.map_or_else(|| text.replace(':', ""), str::to_owned)
}
