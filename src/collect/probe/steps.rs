//! The child's side of a probe: the driver calls, in order.
//!
//! [`run`] does one [`Job`], and sends a [`Message`] to the [`Sink`] before and after each call.

use std::{path::PathBuf, thread};

use super::message::{Job, Message, Subject};
use crate::{
    driver::{
        DriverError, NO_DEVICE, OpenError,
        cuda::{self, Cuda},
        hip::Hip,
        nvml::{self, Nvml},
        os,
    },
    launch::builtin,
    model::{Device, Fact, Status},
};

/// A bound on the device count, in case a broken driver returns garbage.
const MOST_DEVICES: u32 = 1024;

pub(super) type Sink<'a> = &'a mut dyn FnMut(Message);

/// Does `job`, passing each line of the answer to `write`, and ends this process.
pub fn serve(job: &str, mut write: impl FnMut(&[u8])) -> Result<(), serde_json::Error> {
    let job = serde_json::from_str(job)?;
    os::crash_quietly();
    // The parent holds our standard input open, so a child that hangs does not outlive it.
    let _ = thread::Builder::new().spawn(|| {
        os::wait_for_end_of_input();
        os::exit_at_once()
    });
    run(&job, &mut |message| {
        let line = serde_json::to_string(&message).expect("messages have no map");
        // The leading newline ends any partial line that start-up code has printed.
        write(format!("\n{line}\n").as_bytes());
    });
    os::exit_at_once()
}

pub(super) fn run(job: &Job, send: Sink<'_>) {
    let mut listed = Vec::new();
    let send_and_keep_devices: Sink<'_> = &mut |message| {
        if let Message::Devices(devices) = &message {
            listed = devices.items().to_vec();
        }
        send(message);
    };
    match job.subject {
        Subject::Cuda => ask_cuda(send_and_keep_devices),
        Subject::Nvml => ask_nvml(send_and_keep_devices),
        Subject::Hip => ask_hip(&job.libraries, send_and_keep_devices),
    }
    send(Message::Probed);
    if job.launch {
        for device in &listed {
            send(Message::Launched(builtin::test(device.vendor, device.index)));
        }
    }
    send(Message::Done);
}

fn step<T>(send: Sink<'_>, call: &str, ask: impl FnOnce() -> T) -> T {
    send(Message::Calling(call.to_owned()));
    ask()
}

fn open<T>(send: Sink<'_>, name: &str, open: impl FnOnce() -> Result<T, OpenError>) -> Option<T> {
    match step(send, &format!("loading {name}"), open) {
        Ok(library) => return Some(library),
        Err(OpenError::NotFound(_)) => send(Message::NotFound),
        Err(OpenError::Unloadable(why)) => send(Message::Unloadable(why)),
    }
    None
}

fn fact<T>(send: Sink<'_>, call: &str, ask: impl FnOnce() -> Result<T, DriverError>) -> Fact<T> {
    step(send, call, ask)
        .map_or_else(|error| Fact::unknown(error.to_string()), |value| Fact::known(value, call))
}

/// Sends the library's path. Returns false if it lacks the function `entry`, as a stub does.
fn identify(send: Sink<'_>, path: Option<PathBuf>, name: &str, entry: &str) -> bool {
    let is_genuine = path.is_some();
    send(match path {
        Some(path) => Message::Loaded(path.to_string_lossy().into_owned()),
        None => Message::Unloadable(format!("{name} has no function {entry}")),
    });
    is_genuine
}

/// Initialises the library and sends the status. Returns the device count, or `None` on failure.
fn start(
    send: Sink<'_>,
    [init_call, count_call]: [&str; 2],
    init: impl FnOnce() -> Result<(), DriverError>,
    count: impl FnOnce() -> Result<u32, DriverError>,
) -> Option<u32> {
    let started = step(send, init_call, init).and_then(|()| {
        send(Message::Init(Fact::known(Status { code: 0, name: None }, init_call)));
        step(send, count_call, count)
    });
    let error = match started {
        Ok(count) => return Some(count.min(MOST_DEVICES)),
        Err(error) => error,
    };
    send(Message::Init(match &error {
        DriverError::Failed { call, status, .. } => Fact::known(status.clone(), *call),
        _ => Fact::unknown(error.to_string()),
    }));
    send(Message::Devices(match error.code() {
        Some(NO_DEVICE) => Fact::absent([init_call]),
        _ => Fact::unknown(error.to_string()),
    }));
    None
}

/// Sends the list of devices that answer. A device that has fallen off the bus is left out.
fn list(
    send: Sink<'_>,
    call: &str,
    count: u32,
    device: impl Fn(u32) -> Result<Device, DriverError>,
) {
    let answers: Vec<_> = step(send, call, || (0..count).map(device).collect());
    let devices: Vec<_> = answers.iter().flatten().cloned().collect();
    send(Message::Devices(match answers.iter().find_map(|answer| answer.as_ref().err()) {
        _ if !devices.is_empty() => Fact::known(devices, call),
        Some(error) => Fact::unknown(error.to_string()),
        None => Fact::absent([call]),
    }));
}

fn ask_cuda(send: Sink<'_>) {
    let Some(cuda) = open(send, cuda::LIBRARY_NAME, Cuda::open) else { return };
    if !identify(send, cuda.path(), cuda::LIBRARY_NAME, "cuInit") {
        return;
    }
    let api = fact(send, "cuDriverGetVersion", || cuda.api());
    send(Message::Api(api));
    let calls = ["cuInit", "cuDeviceGetCount"];
    if let Some(count) = start(send, calls, || cuda.init(), || cuda.device_count()) {
        list(send, "cuDeviceGet", count, |index| cuda.device(index));
    }
}

fn ask_nvml(send: Sink<'_>) {
    let Some(nvml) = open(send, nvml::LIBRARY_NAME, Nvml::open) else { return };
    let calls = ["nvmlInit", "nvmlDeviceGetCount"];
    let Some(count) = start(send, calls, || nvml.init(), || nvml.device_count()) else { return };
    if let Some(release) = step(send, "nvmlSystemGetDriverVersion", || nvml.release()) {
        send(Message::Release(release));
    }
    list(send, "nvmlDeviceGetHandleByIndex", count, |index| nvml.device(index));
}

fn ask_hip(libraries: &[PathBuf], send: Sink<'_>) {
    let name = "the HIP library";
    let Some(hip) = open(send, name, || Hip::open(libraries)) else { return };
    if !identify(send, hip.path(), name, "hipInit") {
        return;
    }
    let version = fact(send, "hipRuntimeGetVersion", || hip.version());
    send(Message::HipVersion(version));
    let calls = ["hipInit", "hipGetDeviceCount"];
    if let Some(count) = start(send, calls, || hip.init(), || hip.device_count()) {
        list(send, "hipGetDeviceProperties", count, |index| hip.device(index));
    }
}
