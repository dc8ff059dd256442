//! [`Obstacle`]: something that stops or hinders a build, or that we cannot judge.

use crate::assess::faults::ToolkitRange;
use crate::fit::Fit;
use crate::model::{
    Code, Device, DriverApi, Release, Severity, Toolkit, Verdict,
    toolchain::{Identity, Stage},
};
use crate::tables::toolchains::GlibcClash;

#[derive(Debug, Clone)]
pub enum Obstacle<'a> {
    NoTorch,
    CpuOnlyTorch,
    /// The package's row excludes this release of torch.
    OtherTorch,
    /// The package passes an older C++ standard than torch's headers accept.
    OldStandard {
        passes: u32,
        needs: u32,
    },
    /// The package, or torch's list of architectures, has no target that fits these GPUs.
    NoTargetFor {
        gpus: Vec<&'a Device>,
        by_torch: bool,
    },
    /// No GPU is known, and no variable names any.
    NoTargets,

    NoKit,
    /// The toolkit's compiler printed this in place of its version.
    BrokenKit(String),
    KitForOtherTorch {
        kit: Toolkit,
        of_torch: Toolkit,
    },
    KitTooOldForPackage {
        kit: Toolkit,
        needs: Toolkit,
    },
    KitLacksGpu {
        kit: Toolkit,
        gpus: Vec<&'a Device>,
        needs: Option<ToolkitRange>,
    },
    KitTooNewForDriver {
        kit: Toolkit,
        driver: DriverApi,
    },
    /// `are_needed` is false if only most extensions include these headers.
    MissingHeaders {
        headers: Vec<String>,
        are_needed: bool,
    },
    NoCompiler(Role),
    BrokenCompiler(Role, String),
    CompilerOutsideLimit {
        role: Role,
        found: Identity,
        limit: Limit,
    },
    GlibcClash {
        kit: Toolkit,
        glibc: Release,
        clash: &'static GlibcClash,
    },
    /// The trial build failed, and no rule explains it.
    TrialFailed {
        stage: Stage,
        error: String,
    },

    NoPythonHeaders,
    Unlinkable,
    /// The variable that lists the targets has an entry that torch, or else nvcc, does not know.
    UnknownTarget {
        entry: String,
        by_torch: bool,
    },
    /// That variable has no target that loads on these GPUs.
    TargetsMiss {
        gpus: Vec<&'a Device>,
        fit: Fit,
    },

    /// The C++ compiler's code may need a newer libstdc++ than the one that loads.
    NewerLibstdcxx {
        gcc: u32,
        needs: Release,
        provided: Release,
    },
    OtherHip {
        kit: Toolkit,
        of_torch: Toolkit,
    },
    NoNinja,
    /// The system forbids installing into this Python. Holds a free name for an environment.
    ManagedPython(String),
    TooManyJobs(u64),
    OtherMinorVersion {
        kit: Toolkit,
        of_torch: Toolkit,
    },

    PackageNotKnown,
    VendorNotKnown,
    TorchBuildNotKnown,
    NoGpuToLoadOn,
    DriverOffersNoGpu,
    NotLinux,
    /// A program did not answer, or the trial did not finish. Holds why.
    NoAnswer(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// nvcc's compiler for the CPU's code.
    Host,
    Cxx,
}

/// A bound on a compiler's major version, and who sets it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    NewestOfKit(Toolkit, u32),
    OldestOfKit(Toolkit, u32),
    NewestOfTorch(Toolkit, u32),
    /// Holds the C++ standard, and the oldest gcc for it.
    OldestForStandard(u32, u32),
}

/// What has to change to remove an obstacle. The most drastic comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// torch, the package or the GPUs. No build can be advised.
    Choice,
    Toolchain,
    /// A variable, a link or another package.
    Setting,
}

impl Obstacle<'_> {
    pub fn code(&self) -> Code {
        match self {
            Self::CpuOnlyTorch => Code::CpuOnlyBuild,
            Self::OtherTorch => Code::ExtensionMismatch,
            Self::NoTargets => Code::NoGpu,
            Self::TargetsMiss { fit: Fit::PtxTooNew { .. }, .. } => Code::PtxTooNew,
            Self::NoTargetFor { .. } | Self::TargetsMiss { .. } => Code::NoKernelImage,
            Self::NoTorch
            | Self::OldStandard { .. }
            | Self::NoKit
            | Self::BrokenKit(_)
            | Self::MissingHeaders { .. }
            | Self::NoCompiler(_)
            | Self::BrokenCompiler(..)
            | Self::NoPythonHeaders
            | Self::Unlinkable
            | Self::ManagedPython(_)
            | Self::NoNinja => Code::CannotCompile,
            Self::KitForOtherTorch { .. }
            | Self::KitTooOldForPackage { .. }
            | Self::KitLacksGpu { .. }
            | Self::CompilerOutsideLimit { .. }
            | Self::GlibcClash { .. }
            | Self::UnknownTarget { .. }
            | Self::OtherHip { .. }
            | Self::OtherMinorVersion { .. } => Code::ToolkitMismatch,
            Self::KitTooNewForDriver { .. } => Code::DriverTooOld,
            Self::TrialFailed { .. } => Code::TrialFailed,
            Self::NewerLibstdcxx { .. } => Code::SystemTooOld,
            Self::TooManyJobs(_) => Code::OutOfMemory,
            Self::PackageNotKnown
            | Self::VendorNotKnown
            | Self::TorchBuildNotKnown
            | Self::NoGpuToLoadOn
            | Self::DriverOffersNoGpu
            | Self::NotLinux
            | Self::NoAnswer(_) => Code::NotJudged,
        }
    }

    pub fn severity(&self) -> Severity {
        match self {
            Self::OtherMinorVersion { .. } => Severity::Info,
            Self::MissingHeaders { are_needed: false, .. }
            | Self::NewerLibstdcxx { .. }
            | Self::OtherHip { .. }
            | Self::NoNinja
            | Self::ManagedPython(_)
            | Self::TooManyJobs(_) => Severity::Warning,
            _ if self.code() == Code::NotJudged => Severity::Warning,
            _ => Severity::Error,
        }
    }

    pub fn verdict(&self) -> Verdict {
        match self.severity() {
            Severity::Error => Verdict::Fails,
            _ if self.code() == Code::NotJudged => Verdict::Unknown,
            _ => Verdict::Runs,
        }
    }

    pub fn scope(&self) -> Scope {
        match self {
            Self::NoTorch
            | Self::CpuOnlyTorch
            | Self::OtherTorch
            | Self::OldStandard { .. }
            | Self::NoTargetFor { .. }
            | Self::NoTargets => Scope::Choice,
            Self::NoKit
            | Self::BrokenKit(_)
            | Self::KitForOtherTorch { .. }
            | Self::KitTooOldForPackage { .. }
            | Self::KitLacksGpu { .. }
            | Self::KitTooNewForDriver { .. }
            | Self::MissingHeaders { .. }
            | Self::NoCompiler(_)
            | Self::BrokenCompiler(..)
            | Self::CompilerOutsideLimit { .. }
            | Self::GlibcClash { .. }
            | Self::TrialFailed { .. }
            | Self::NewerLibstdcxx { .. }
            | Self::OtherHip { .. } => Scope::Toolchain,
            _ => Scope::Setting,
        }
    }

    /// The stages of a trial that test it. Empty for a check that torch or the package makes itself.
    pub fn stages(&self) -> &'static [Stage] {
        match self {
            Self::CompilerOutsideLimit { limit: Limit::NewestOfTorch(..), .. } => &[],
            Self::BrokenKit(_)
            | Self::GlibcClash { .. }
            | Self::NoCompiler(Role::Host)
            | Self::BrokenCompiler(Role::Host, _)
            | Self::CompilerOutsideLimit { role: Role::Host, .. } => &[Stage::Kernel],
            Self::OldStandard { .. }
            | Self::NoPythonHeaders
            | Self::BrokenCompiler(Role::Cxx, _)
            | Self::CompilerOutsideLimit { role: Role::Cxx, .. } => &[Stage::Headers],
            Self::MissingHeaders { .. } => &[Stage::Headers, Stage::MathHeaders],
            Self::Unlinkable => &[Stage::Link],
            _ => &[],
        }
    }

    /// True if a failure at this stage says nothing new.
    pub fn may_explain(&self, stage: Stage) -> bool {
        match self {
            // A toolkit that is ruled out may fail in any way, as with a standard that it lacks.
            Self::KitForOtherTorch { .. } | Self::BrokenKit(_) | Self::BrokenCompiler(..) => true,
            Self::MissingHeaders { are_needed, .. } => *are_needed || stage == Stage::MathHeaders,
            Self::OldStandard { .. } => stage != Stage::Link,
            _ => self.stages().contains(&stage),
        }
    }

    pub fn is_no_answer(&self) -> bool {
        matches!(self, Self::NoAnswer(_))
    }
}
