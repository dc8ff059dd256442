//! [`Job`]: one build on one machine, and the rules that hold whichever compilers it uses.

use super::{obstacle::Obstacle, request::Request};
use crate::model::{
    Device, Os, Package, Snapshot, Toolkit, Vendor,
    requirement::excludes,
    toolchain::{Site, TorchBuilder},
};
use crate::tables::source_builds::{SourceBuild, VendorBuild};

const GIGABYTE: u64 = 1 << 30;

#[derive(Debug, Clone, Copy)]
pub struct Job<'a> {
    pub snapshot: &'a Snapshot,
    pub request: &'a Request,
    pub site: &'a Site,
}

impl<'a> Job<'a> {
    pub fn row(self) -> &'static SourceBuild {
        self.request.row
    }

    /// The installed torch, if the build uses one.
    pub fn torch(self) -> Option<&'a Package> {
        self.snapshot.software.package("torch").filter(|_| self.row().uses_torch)
    }

    pub fn builder(self) -> Option<&'a TorchBuilder> {
        self.site.torch.as_ref()
    }

    /// The vendor of torch's build or, failing that, of the GPUs.
    pub fn vendor(self) -> Vendor {
        let has_gpu = |vendor| !self.snapshot.machine.gpus_of(vendor).is_empty();
        let is_amd = match self.torch().filter(|torch| !torch.is_cpu_build()) {
            Some(torch) => torch.hip.is_known(),
            None => has_gpu(Vendor::Amd) && !has_gpu(Vendor::Nvidia),
        };
        if is_amd { Vendor::Amd } else { Vendor::Nvidia }
    }

    /// `None` if we know of no build of the package for this vendor.
    pub fn how(self) -> Option<&'static VendorBuild> {
        self.row().for_vendor(self.vendor())
    }

    /// The GPUs to build for. One that only drives the screen is left out.
    pub fn gpus(self) -> Vec<&'a Device> {
        let case = crate::assess::Case { snapshot: self.snapshot, asked: &[] };
        case.gpus(self.vendor()).iter().filter(|gpu| !case.is_display_gpu(gpu)).collect()
    }

    /// The version of CUDA or HIP that torch was built with.
    pub fn toolkit_of_torch(self) -> Option<Toolkit> {
        let torch = self.torch()?;
        let hip = torch.hip.value().map(|it| Toolkit::new(it.major, it.minor));
        hip.or(torch.cuda.value().copied())
    }

    /// The C++ standard that the build passes.
    pub fn standard(self) -> Option<u32> {
        self.row().standard.or_else(|| self.builder()?.standard)
    }

    pub fn variable(self, name: Option<&String>) -> Option<&'a str> {
        self.site.variables.get(name?).map(String::as_str)
    }

    /// False if there is nothing to compile, or no compiler would help.
    pub fn needs_toolchain(self) -> bool {
        let has_fit_torch = !self.row().uses_torch || self.toolkit_of_torch().is_some();
        self.row().compiles && self.how().is_some() && has_fit_torch
    }

    /// False for plain code, whose build is the user's own.
    pub fn installs_a_package(self) -> bool {
        self.request.name.is_some() || self.row().uses_torch
    }

    /// The number of jobs that the memory and the cores allow. It is 0 if not even one fits.
    pub fn most_jobs(self) -> u64 {
        let by_memory = self.site.memory.map(|it| it / GIGABYTE / self.row().gigabytes_per_job);
        by_memory.map_or(self.site.cores, |it| it.min(self.site.cores))
    }

    /// The number of jobs that the user has asked for, if the memory does not hold them.
    pub fn excess_jobs(self) -> Option<u64> {
        let jobs = self.jobs_asked_for().unwrap_or(1);
        let needed = jobs.saturating_mul(self.row().gigabytes_per_job * GIGABYTE);
        (needed > self.site.memory?).then_some(jobs)
    }

    pub fn jobs_asked_for(self) -> Option<u64> {
        self.variable(self.row().jobs_variable.as_ref())?.parse().ok().filter(|it| *it > 0)
    }

    /// The Python packages that the build needs and that are not installed.
    pub fn missing_packages(self) -> Vec<&'static str> {
        let is_there = |name: &str| {
            self.site.installed.contains(name)
                || name == "ninja" && self.site.ninja_on_path.is_some()
        };
        self.row().needs.iter().map(String::as_str).filter(|name| !is_there(name)).collect()
    }
}

pub fn judge(job: Job<'_>) -> Vec<Obstacle<'_>> {
    let (row, mut found) = (job.row(), Vec::new());
    found.extend((!job.request.is_known).then_some(Obstacle::PackageNotKnown));
    let is_other = job.torch().is_some_and(|torch| excludes(&row.torch, &torch.version));
    found.extend(is_other.then_some(Obstacle::OtherTorch));
    let owner = job.snapshot.software.python.owner.as_ref().filter(|_| job.installs_a_package());
    found.extend(owner.and_then(|it| it.new_environment.clone()).map(Obstacle::ManagedPython));
    if !row.compiles {
        return found;
    }
    found.extend(match job.torch() {
        None if row.uses_torch => Some(Obstacle::NoTorch),
        Some(torch) if torch.is_cpu_build() => Some(Obstacle::CpuOnlyTorch),
        Some(_) if job.toolkit_of_torch().is_none() => Some(Obstacle::TorchBuildNotKnown),
        _ if job.how().is_none() => Some(Obstacle::VendorNotKnown),
        _ => None,
    });
    if !job.needs_toolchain() {
        return found;
    }
    let oldest = job.builder().and_then(|it| it.oldest_standard).filter(|_| !row.stable_abi);
    if let Some((passes, needs)) = row.standard.zip(oldest).filter(|(passes, needs)| passes < needs)
    {
        found.push(Obstacle::OldStandard { passes, needs });
    }
    if row.uses_torch && job.site.python_headers.is_absent() {
        found.push(Obstacle::NoPythonHeaders);
    }
    if row.uses_torch && job.site.python_headers.is_unknown() && is_linux(job) {
        found.push(Obstacle::NoAnswer(job.site.python_headers.source_note()));
    }
    found.extend(job.missing_packages().contains(&"ninja").then_some(Obstacle::NoNinja));
    if row.jobs_variable.is_some() {
        found.extend(job.excess_jobs().map(Obstacle::TooManyJobs));
    }
    found.extend((!is_linux(job)).then_some(Obstacle::NotLinux));
    // With torch, its own findings say why the driver offers no GPU.
    let is_offered = !job.snapshot.machine.stack(job.vendor()).devices.items().is_empty();
    if job.torch().is_none()
        && !job.gpus().is_empty()
        && !is_offered
        && job.vendor() == Vendor::Nvidia
    {
        found.push(Obstacle::DriverOffersNoGpu);
    }
    found
}

fn is_linux(job: Job) -> bool {
    job.snapshot.machine.host.os == Os::Linux
}
