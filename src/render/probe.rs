//! The result of `probe`. [`Probe`] summarises a [`Machine`] as its GPUs and a [`Driver`] for each
//! vendor. It is the JSON output, and [`text`] formats it for a terminal.

use serde::{Deserialize, Serialize};

use super::style::{Paint, Style, plain, wrap};
use crate::model::{Device, Fact, Interruption, ListedDevice, Machine, Os, Stack, Vendor};
use crate::tables::features::listed;

const LABEL_WIDTH: usize = 12;

/// What `probe --json` prints.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub schema: u32,
    pub devices: Vec<ListedDevice>,
    /// GPUs that are attached, but that a program would not see.
    pub unavailable: Vec<ListedDevice>,
    pub nvidia: Driver,
    pub amd: Driver,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Driver {
    pub state: State,
    /// Why the driver is not ready.
    pub detail: Option<String>,
    pub library: Option<String>,
    /// The newest CUDA version that the driver supports, or HIP's version.
    pub version: Option<String>,
    pub release: Option<String>,
    pub kernel_module: Option<String>,
    pub init_code: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Ready,
    NoDevice,
    Absent,
    Failed,
    Unknown,
}

impl Probe {
    pub fn of(machine: &Machine) -> Self {
        let stacks = Vendor::ALL.map(|vendor| machine.stack(vendor));
        let nvidia = &machine.nvidia;
        Self {
            schema: 1,
            devices: stacks.iter().flat_map(|stack| stack.devices.items()).map(listed).collect(),
            unavailable: stacks.iter().flat_map(|stack| unavailable(stack)).map(listed).collect(),
            nvidia: Driver {
                version: nvidia.api.value().map(ToString::to_string),
                release: nvidia.release.value().map(ToString::to_string),
                kernel_module: nvidia
                    .kernel_module
                    .value()
                    .map(|module| module.release.to_string()),
                ..driver(machine, Vendor::Nvidia)
            },
            amd: Driver {
                version: machine.amd.hip.value().map(ToString::to_string),
                ..driver(machine, Vendor::Amd)
            },
        }
    }
}

fn unavailable(stack: &Stack) -> impl Iterator<Item = &Device> {
    // If either PCI address is unknown, assume that the two are the same GPU.
    let may_be_same = |device: &Device, gpu: &Device| {
        device.bus_id.as_ref().zip(gpu.bus_id.as_ref()).is_none_or(|(a, b)| a == b)
    };
    let is_listed = move |gpu| stack.devices.items().iter().any(|device| may_be_same(device, gpu));
    stack.attached.items().iter().filter(move |gpu| !is_listed(gpu))
}

fn driver(machine: &Machine, vendor: Vendor) -> Driver {
    let stack = machine.stack(vendor);
    let (state, detail) = state(machine, vendor);
    Driver {
        state,
        detail,
        library: stack.library.value().cloned(),
        version: None,
        release: None,
        kernel_module: None,
        init_code: stack.init.value().map(|status| status.code),
    }
}

fn state(machine: &Machine, vendor: Vendor) -> (State, Option<String>) {
    let stack = machine.stack(vendor);
    let (state, detail) = match (&stack.devices, &stack.interruption) {
        (Fact::Known { .. }, _) => return (State::Ready, None),
        _ if machine.host.os == Os::Macos => {
            (State::Absent, format!("{} does not apply to macOS", vendor.platform()))
        }
        _ if stack.library.is_absent() => {
            let library = if vendor == Vendor::Nvidia { "driver" } else { "HIP" };
            let mut on_bus = machine.host.pci.items().iter();
            let but = on_bus.find(|gpu| gpu.vendor == vendor).map_or(String::new(), |gpu| {
                format!(", though there is a GPU at PCI address {}", gpu.bus_id)
            });
            (State::Absent, format!("no {library} library was found{but}"))
        }
        (Fact::Absent { .. }, _) => (State::NoDevice, "the driver lists no GPU".to_owned()),
        (Fact::Unknown { why }, Some(Interruption::TimedOut { .. })) => {
            (State::Unknown, why.clone())
        }
        (Fact::Unknown { why }, None)
            if stack.library.is_unknown() && stack.load_error.is_none() =>
        {
            (State::Unknown, why.clone())
        }
        (Fact::Unknown { why }, _) => (State::Failed, why.clone()),
    };
    (state, Some(detail))
}

pub fn text(probe: &Probe, style: Style) -> String {
    let mut lines = Vec::new();
    for (vendor, driver) in [(Vendor::Nvidia, &probe.nvidia), (Vendor::Amd, &probe.amd)] {
        let (word, paint) = match driver.state {
            State::Ready => ("ready", Paint::Green),
            State::NoDevice => ("no device", Paint::Yellow),
            State::Absent => ("absent", Paint::Dim),
            State::Failed => ("failed", Paint::Red),
            State::Unknown => ("unknown", Paint::Yellow),
        };
        let title = style.paint(Paint::Bold, &vendor.to_string());
        lines.push(format!("{title}: {}", style.paint(paint, word)));

        let mut row = |label: &str, value: Option<String>| {
            lines.extend(value.map(|value| format!("  {label:<0$}{value}", LABEL_WIDTH - 2)));
        };
        let wrapped = |text: &str| wrap(text, LABEL_WIDTH);
        row("why", driver.detail.as_deref().map(wrapped));
        row("driver", driver.release.as_deref().map(plain));
        row("module", driver.kernel_module.as_deref().map(plain));
        match (vendor, driver.version.as_deref().map(plain)) {
            (Vendor::Nvidia, version) => row("CUDA", version.map(|cuda| format!("up to {cuda}"))),
            (Vendor::Amd, version) => row("HIP", version),
        }
        row("library", driver.library.as_deref().map(plain));
        for device in probe.devices.iter().filter(|device| device.vendor == vendor) {
            row(&format!("GPU {}", device.index), Some(wrapped(&describe(device))));
        }
        for device in probe.unavailable.iter().filter(|device| device.vendor == vendor) {
            row("attached", Some(wrapped(&format!("{}; not available", describe(device)))));
        }
    }
    lines.join("\n")
}

fn describe(device: &Device) -> String {
    let mut parts = vec![device.name.clone(), device.arch.to_string()];
    parts.extend(device.memory.map(|bytes| format!("{} MiB", bytes >> 20)));
    parts.extend(device.integrated.then(|| "integrated".to_owned()));
    parts.extend(device.mig.then(|| "MIG".to_owned()));
    parts.join(", ")
}
