//! Errors from a vendor's library: [`OpenError`] for opening it, [`DriverError`] for one call,
//! [`StartError`] for opening and initialising it, and [`LoadError`] for loading an image.

use std::fmt;

use crate::model::Status;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    #[error("{0} was not found")]
    NotFound(String),
    /// The library exists but does not load. Holds the system loader's message.
    #[error("{0}")]
    Unloadable(String),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DriverError {
    #[error("{call} failed with {}", Explained(.status, .meaning.as_deref()))]
    Failed { call: &'static str, status: Status, meaning: Option<String> },
    #[error("the driver library has no function {0}")]
    NoSymbol(&'static str),
    #[error("{call} gave {answer}")]
    Nonsense { call: &'static str, answer: String },
    #[error(
        "the GPU driver was started before this process was forked, and does not work in a forked \
         child; start workers with multiprocessing's \"spawn\" method, or load after forking"
    )]
    Forked,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Init(#[from] DriverError),
}

/// The driver refused to load an image.
#[derive(Debug)]
pub struct LoadError {
    pub cause: DriverError,
    /// The JIT compiler's error log. It is empty if the driver had nothing to compile.
    pub log: String,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        self.log.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl From<DriverError> for LoadError {
    fn from(cause: DriverError) -> Self {
        Self { cause, log: String::new() }
    }
}

impl DriverError {
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Failed { status, .. } => Some(status),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<u32> {
        self.status().map(|status| status.code)
    }

    /// True if this driver or device lacks the call. CUDA and HIP use the same number.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::NoSymbol(_)) || self.code() == Some(801)
    }
}

struct Explained<'a>(&'a Status, Option<&'a str>);

impl fmt::Display for Explained<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(Status { code, name }, meaning) = self;
        write!(f, "{} ({code})", name.as_deref().unwrap_or("an error"))?;
        meaning.map_or(Ok(()), |meaning| write!(f, ": {meaning}"))
    }
}
