//! Rules for the toolkit and the C++ compilers.

use super::{
    job::Job,
    obstacle::{Limit, Obstacle, Role},
};
use crate::fit::{RuntimeFit, compare_versions};
use crate::model::{
    Fact, Os, Toolkit, Vendor,
    toolchain::{Compiler, Family, Identity, Kit, Toolchain},
};
use crate::tables::toolchains;

/// The values with which torch's own check of the compiler is turned off.
const TRUE_WORDS: [&str; 5] = ["ON", "1", "YES", "TRUE", "Y"];

pub fn judge<'a>(job: Job<'a>, toolchain: &Toolchain) -> Vec<Obstacle<'a>> {
    let mut found = Vec::new();
    let kit = present(&toolchain.kit, Obstacle::NoKit, &mut found);
    found.extend(kit.into_iter().flat_map(|kit| of_kit(job, kit)));
    let kit = kit.and_then(|kit| Some((kit, *kit.version.as_ref().ok()?)));
    let is_nvidia = job.vendor() == Vendor::Nvidia;
    // Outside Visual Studio's prompt nothing is known, which `NotLinux` already says.
    if job.snapshot.machine.host.os != Os::Linux && toolchain.cxx.is_unknown() {
        return found;
    }
    let host = is_nvidia.then(|| identity(Role::Host, &toolchain.host, &mut found)).flatten();
    if let Some((host, (kit, version))) = host.zip(kit) {
        found.extend(of_host(job, host, kit, version));
    }
    if let Some(cxx) = identity(Role::Cxx, &toolchain.cxx, &mut found) {
        let command = toolchain.cxx.value().map_or("", |it| &it.command);
        let of_torch =
            kit.filter(|_| is_nvidia).and_then(|(_, it)| torch_limit(job, command, cxx, it));
        let limit = standard_limit(job, cxx).or(of_torch);
        found.extend(limit.map(|limit| Obstacle::CompilerOutsideLimit {
            role: Role::Cxx,
            found: cxx,
            limit,
        }));
        found.extend(newer_libstdcxx(job, command, cxx));
    }
    found
}

fn present<'a, 'b, T>(
    fact: &'b Fact<T>,
    absent: Obstacle<'a>,
    found: &mut Vec<Obstacle<'a>>,
) -> Option<&'b T> {
    match fact {
        Fact::Known { value, .. } => return Some(value),
        Fact::Absent { .. } => found.push(absent),
        Fact::Unknown { why } => found.push(Obstacle::NoAnswer(why.clone())),
    }
    None
}

fn identity(role: Role, compiler: &Fact<Compiler>, found: &mut Vec<Obstacle>) -> Option<Identity> {
    let identity = present(compiler, Obstacle::NoCompiler(role), found)?.identity.clone();
    identity.map_err(|error| found.push(Obstacle::BrokenCompiler(role, error))).ok()
}

fn of_kit<'a>(job: Job<'a>, found: &Kit) -> Vec<Obstacle<'a>> {
    let kit = match &found.version {
        Ok(version) => *version,
        Err(output) => return vec![Obstacle::BrokenKit(output.clone())],
    };
    let is_nvidia = found.vendor == Vendor::Nvidia;
    let mut obstacles = Vec::new();
    match job.toolkit_of_torch() {
        // torch refuses before it compiles anything, so nothing else about this toolkit matters.
        Some(of_torch) if of_torch.major != kit.major && is_nvidia => {
            return vec![Obstacle::KitForOtherTorch { kit, of_torch }];
        }
        Some(of_torch) if of_torch.major != kit.major => {
            obstacles.push(Obstacle::OtherHip { kit, of_torch });
        }
        Some(of_torch) if of_torch != kit => {
            obstacles.push(Obstacle::OtherMinorVersion { kit, of_torch });
        }
        Some(_) => {}
        None => {
            let driver = job.snapshot.machine.nvidia.api.value().copied().filter(|_| is_nvidia);
            let too_old =
                driver.filter(|it| compare_versions(kit, *it) == RuntimeFit::DriverTooOld);
            obstacles.extend(too_old.map(|driver| Obstacle::KitTooNewForDriver { kit, driver }));
        }
    }
    let for_gpus =
        job.gpus().into_iter().filter_map(|gpu| job.row().cuda_for.get(&gpu.capability()?));
    let needs = for_gpus.chain(&job.row().oldest_cuda).max().filter(|it| is_nvidia && kit < **it);
    obstacles.extend(needs.map(|&needs| Obstacle::KitTooOldForPackage { kit, needs }));
    if !found.missing_headers.is_empty() {
        let headers = found.missing_headers.clone();
        let are_needed = !job.row().name.is_empty() || headers[0].ends_with("runtime.h");
        obstacles.push(Obstacle::MissingHeaders { headers, are_needed });
    }
    obstacles.extend((!found.unlinkable.is_empty()).then_some(Obstacle::Unlinkable));
    obstacles
}

fn of_host<'a>(job: Job, host: Identity, kit: &Kit, version: Toolkit) -> Option<Obstacle<'a>> {
    let allowed = kit.host_limits.get(&host.family);
    let limit = match allowed.map(|it| (*it.start(), *it.end())) {
        Some((_, newest)) if host.version.major > newest => {
            Some(Limit::NewestOfKit(version, newest))
        }
        Some((oldest, _)) if host.version.major < oldest => {
            Some(Limit::OldestOfKit(version, oldest))
        }
        _ => standard_limit(job, host),
    };
    let clash = || {
        let glibc = host.glibc?;
        let clash = toolchains::glibc_clash(version, glibc)?;
        Some(Obstacle::GlibcClash { kit: version, glibc, clash })
    };
    limit
        .map(|limit| Obstacle::CompilerOutsideLimit { role: Role::Host, found: host, limit })
        .or_else(clash)
}

fn standard_limit(job: Job, compiler: Identity) -> Option<Limit> {
    let standard = job.standard().filter(|_| compiler.family == Family::Gcc)?;
    let oldest = toolchains::oldest_gcc_for(standard)?;
    (compiler.version.major < oldest).then_some(Limit::OldestForStandard(standard, oldest))
}

/// torch has a table of its own, which is stricter than the toolkit in some releases.
fn torch_limit(job: Job, command: &str, compiler: Identity, kit: Toolkit) -> Option<Limit> {
    let switch = job.site.variables.get("TORCH_DONT_CHECK_COMPILER_ABI");
    let is_from_source = job.torch()?.full_version().contains("a0+");
    if is_from_source || switch.is_some_and(|it| TRUE_WORDS.contains(&it.as_str())) {
        return None;
    }
    // torch tells the two apart by the first letters of `CXX`, even if that is a path.
    let table = if command.starts_with("clang") { Family::Clang } else { Family::Gcc };
    let newest = *job.builder()?.newest_compilers.get(&(table, kit))?;
    (compiler.family != Family::Msvc && compiler.version.major > newest)
        .then_some(Limit::NewestOfTorch(kit, newest))
}

/// torch loads the system's libstdc++ first, and the extension then has to make do with it.
fn newer_libstdcxx<'a>(job: Job, command: &str, compiler: Identity) -> Option<Obstacle<'a>> {
    // Red Hat's toolsets link the newer parts into the extension.
    if compiler.family != Family::Gcc || command.starts_with("/opt/rh/") {
        return None;
    }
    let needs = job.torch()?.installation.iter().flat_map(|it| &it.system_needs);
    let provided =
        needs.filter(|it| it.interface == "GLIBCXX").map(|it| it.newest_provided).max()?;
    let gcc = compiler.version.major;
    let needs = toolchains::glibcxx_of(gcc).filter(|it| *it > provided)?;
    Some(Obstacle::NewerLibstdcxx { gcc, needs, provided })
}
