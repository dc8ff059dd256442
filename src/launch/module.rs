//! [`Module`] holds the kernels that a set of sources offers for one GPU. It keeps a [`Part`] for
//! each image that it needs, and a [`KernelEntry`] for each kernel, which points to a part.

use std::{
    collections::BTreeMap,
    ffi::CString,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use super::{
    Kernel, LaunchError, Result, Source,
    choice::{self, Choice},
    names,
    source::{self, Binary},
    triton::Triton,
};
use crate::{
    binary,
    driver::{self, Driver, Gpu, NO_DEVICE, StartError},
    model::{Target, Vendor},
};

/// How many kernel names an error lists.
const MOST_NAMES: usize = 20;

/// Which GPU to load on.
pub struct Where {
    /// The GPU's vendor. `None` picks the first vendor that has this device and code that fits it.
    pub vendor: Option<Vendor>,
    pub device: u32,
    /// The `site-packages` folders that may hold a HIP library.
    pub sites: Vec<PathBuf>,
}

pub struct Module {
    pub gpu: Arc<Gpu>,
    /// The images, best first. A later image is kept only if it may have a kernel that the earlier
    /// images lack.
    parts: Vec<Part>,
    kernels: BTreeMap<String, KernelEntry>,
}

/// One image, which is loaded when first needed.
struct Part {
    target: Target,
    origin: String,
    reason: String,
    image: Vec<u8>,
    triton: Option<Triton>,
    has_table: bool,
    loaded: OnceLock<Arc<driver::Module>>,
}

struct KernelEntry {
    part: usize,
    table: binary::Kernel,
    /// Another file that holds a different Triton specialisation with the same name and target. The
    /// name is then ambiguous.
    conflicting_origin: Option<String>,
}

impl Module {
    pub fn load(sources: Vec<Source>, place: &Where) -> Result<Self> {
        let binaries = source::gather(sources)?;
        let has_code = |vendor| {
            let mut entries = binaries.iter().flat_map(|binary| &binary.entries);
            entries.any(|entry| entry.image.target.vendor() == vendor)
        };
        let mut vendors = place.vendor.map_or(Vendor::ALL.to_vec(), |vendor| vec![vendor]);
        vendors.sort_by_key(|&vendor| !has_code(vendor));

        let (mut refusal, mut absences) = (None, Vec::new());
        for vendor in vendors {
            // A vendor for which there is no code is tried only so that the error can say what its
            // GPU needs.
            if refusal.is_some() && !has_code(vendor) {
                break;
            }
            match Self::load_for(vendor, &binaries, place) {
                Err(LaunchError::NoDevice(why)) => absences.push(format!("{vendor}: {why}")),
                Err(error @ (LaunchError::NoKernelImage { .. } | LaunchError::Driver(_))) => {
                    refusal = refusal.or(Some(error));
                }
                result => return result,
            }
        }
        let absences = absences.join("; ");
        Err(refusal.unwrap_or_else(|| {
            let index = place.device;
            LaunchError::NoDevice(format!("there is no GPU {index} ({absences}); run `gpucompat`"))
        }))
    }

    fn load_for(vendor: Vendor, binaries: &[Binary], place: &Where) -> Result<Self> {
        let driver = Driver::start(vendor, &place.sites).map_err(|error| match error {
            StartError::Init(error) if error.code() != Some(NO_DEVICE) => error.into(),
            error => LaunchError::NoDevice(error.to_string()),
        })?;
        let count = driver.device_count()?;
        if place.device >= count {
            return Err(LaunchError::NoDevice(format!("the driver lists {count}")));
        }
        let device = driver.device(place.device)?;
        let rank = |refused: &[_]| choice::rank(binaries, &device, driver.loader(), refused);
        let mut choices = rank(&[])?;
        let gpu = driver.attach(device.clone())?;
        // An image may fit the GPU and yet be in a format that is too new for the driver.
        let (mut refused, mut first_refusal) = (Vec::new(), None);
        loop {
            let mut module = Self::of(&gpu, &choices)?;
            let error = match module.loaded(&module.parts[0]).err() {
                Some(error) if error.is_unusable_image() => error,
                Some(error) => return Err(error),
                None => {
                    if let Some(refusal) = first_refusal {
                        module.parts[0].reason = format!("{}; {refusal}", module.reason());
                    }
                    return Ok(module);
                }
            };
            refused.push(choices[0].entry);
            let error = first_refusal.unwrap_or(error);
            let Ok(others) = rank(&refused) else { return Err(error) };
            (choices, first_refusal) = (others, Some(error));
        }
    }

    fn of(gpu: &Arc<Gpu>, choices: &[Choice]) -> Result<Self> {
        let (mut parts, mut kernels) = (Vec::new(), BTreeMap::new());
        for choice in choices {
            add_part(choice, choice.reason(&gpu.device.arch), &mut parts, &mut kernels)?;
        }
        Ok(Self { gpu: gpu.clone(), parts, kernels })
    }

    pub fn target(&self) -> &Target {
        &self.parts[0].target
    }

    pub fn origin(&self) -> &str {
        &self.parts[0].origin
    }

    pub fn reason(&self) -> &str {
        &self.parts[0].reason
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels.keys().map(String::as_str)
    }

    fn loaded<'a>(&self, part: &'a Part) -> Result<&'a Arc<driver::Module>> {
        if let Some(module) = part.loaded.get() {
            return Ok(module);
        }
        let module = self.gpu.load(&part.image).map_err(|error| LaunchError::Refused {
            origin: part.origin.clone(),
            error: Box::new(error),
        })?;
        Ok(part.loaded.get_or_init(|| module))
    }

    /// Looks up a kernel by its symbol, or by a C++ name such as `demo::fill<float>`. `signature`
    /// states the types of its parameters.
    pub fn kernel(&self, name: &str, signature: Option<&str>) -> Result<Kernel> {
        let (part, symbol, table) = match self.find(name) {
            Ok(KernelEntry { part, conflicting_origin: Some(other), .. }) => {
                let origin = &self.parts[*part].origin;
                return Err(LaunchError::Usage(format!(
                    "{origin} and {other} are different builds of {name}; load one of them"
                )));
            }
            Ok(entry) => (&self.parts[entry.part], entry.table.name.as_str(), Some(&entry.table)),
            Err(error) => {
                (self.parts.iter().find(|part| !part.has_table).ok_or(error)?, name, None)
            }
        };
        let c_symbol = CString::new(symbol)
            .map_err(|_| LaunchError::Usage(format!("{symbol:?} is not a kernel's name")))?;
        let function = self.loaded(part)?.function(&c_symbol)?;
        let triton = part.triton.as_ref().filter(|triton| triton.name == symbol);
        Kernel::new(symbol, part.target.clone(), function, table, triton, signature)
    }

    fn find(&self, name: &str) -> Result<&KernelEntry> {
        if let Some(entry) = self.kernels.get(name) {
            return Ok(entry);
        }
        let readable = || self.kernels.iter().map(|(key, entry)| (binary::demangle(key), entry));
        let matching = |rule: fn(&str, &str) -> bool| -> Vec<_> {
            readable().filter(|(signature, _)| rule(signature, name)).collect()
        };
        let matches = Some(matching(names::is_exactly)).filter(|it| !it.is_empty());
        let matches = matches.unwrap_or_else(|| matching(names::is_loosely));
        let (problem, listed) = match matches.as_slice() {
            [(_, entry)] => return Ok(entry),
            [] => ("no kernel is", readable().take(MOST_NAMES + 1).collect()),
            _ => ("several kernels are", matches),
        };
        let more = if listed.len() > MOST_NAMES { "; ..." } else { "" };
        let listed: Vec<_> = listed.into_iter().take(MOST_NAMES).map(|(name, _)| name).collect();
        let listed = if listed.is_empty() { "none".to_owned() } else { listed.join("; ") };
        Err(LaunchError::Usage(format!("{problem} named {name:?}. There is: {listed}{more}")))
    }
}

/// Adds an image to `parts` if it is the first, has a kernel that no better image has, or has no
/// readable kernel table.
fn add_part(
    choice: &Choice,
    reason: String,
    parts: &mut Vec<Part>,
    kernels: &mut BTreeMap<String, KernelEntry>,
) -> Result<()> {
    let (target, origin) = (choice.entry.image.target.clone(), choice.binary.origin());
    let image = choice.binary.read(choice.entry)?;
    let tables = match binary::kernels(&image) {
        Ok(tables) => Some(tables),
        // PTX that we cannot parse is safe to load, and the driver's compiler explains the mistake
        // better.
        Err(_) if matches!(target, Target::Ptx(_)) => None,
        Err(error) => return Err(LaunchError::unreadable(&origin, &error)),
    };
    let (triton, has_table, before) = (choice.binary.triton()?, tables.is_some(), kernels.len());
    for table in tables.into_iter().flatten() {
        let new =
            || KernelEntry { part: parts.len(), table: table.clone(), conflicting_origin: None };
        let entry = kernels.entry(table.name.clone()).or_insert_with(new);
        if let Some(Part { target: first, triton: Some(theirs), .. }) = parts.get(entry.part)
            && *first == target
            && triton.as_ref().is_some_and(|ours| ours.hash != theirs.hash)
        {
            entry.conflicting_origin = Some(origin.clone());
        }
    }
    if parts.is_empty() || !has_table || kernels.len() > before {
        let loaded = OnceLock::new();
        parts.push(Part { target, origin, reason, image, triton, has_table, loaded });
    }
    Ok(())
}
