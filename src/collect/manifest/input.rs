//! The text of one file, and errors that point into it.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::error::ManifestError;
use super::types::{Format, Manifest};
use crate::binary::{FileSource, ReadAt, ReadError};
use crate::model::address::without_credentials;

/// Parsing takes about ten times a file's size in memory. Large real lock files have a few MiB.
const LARGEST_FILE_MIB: usize = 32;
const LONGEST_CAUSE: usize = 300;

pub struct Input {
    pub path: PathBuf,
    pub text: String,
}

impl Input {
    /// Reads UTF-8, or UTF-16 with a byte order mark, as PowerShell's `>` writes it.
    pub fn open(path: &Path) -> Result<Self, ManifestError> {
        let unreadable = |why: String| ManifestError::Unreadable { path: path.to_owned(), why };
        let file = FileSource::open(path).map_err(|cause| unreadable(cause.to_string()))?;
        let size = usize::try_from(file.size()).unwrap_or(usize::MAX);
        if size > LARGEST_FILE_MIB << 20 {
            return Err(unreadable(format!("is larger than the limit of {LARGEST_FILE_MIB} MiB")));
        }
        let mut bytes = vec![0; size];
        file.read_at(&mut bytes, 0)
            .map_err(|cause| unreadable(ReadError::Open(cause).to_string()))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            return Err(unreadable(
                "is not text in UTF-8, or in UTF-16 with a byte order mark".into(),
            ));
        }
        Ok(Self { path: path.to_owned(), text: text.into_owned() })
    }

    /// Text that came from no file. Errors call it `name`.
    pub fn named(name: &str, text: &str) -> Self {
        Self { path: name.into(), text: text.to_owned() }
    }

    /// The folder that relative paths start from.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// Opens the file of this name in the same folder, if there is one.
    pub fn sibling(&self, name: &str) -> Result<Option<Self>, ManifestError> {
        let path = self.folder().join(name);
        path.is_file().then(|| Self::open(&path)).transpose()
    }

    /// An empty manifest for this file.
    pub fn manifest(&self, format: Format) -> Manifest {
        let is_complete = matches!(
            format,
            Format::UvLock | Format::Pylock | Format::PoetryLock | Format::PixiLock
        );
        Manifest { path: self.path.clone(), format, is_complete, ..Manifest::default() }
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T, ManifestError> {
        toml::from_str(&self.text).map_err(|error| {
            self.malformed(error.span().map(|span| self.line_at(span.start)), error.message())
        })
    }

    pub fn malformed(&self, line: Option<usize>, cause: &str) -> ManifestError {
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let cause = without_credentials(cause).chars().take(LONGEST_CAUSE).map(printable).collect();
        ManifestError::Malformed { path: self.path.clone(), line, cause }
    }

    /// An error on the first line that holds `value`, for parsed values, which have no position.
    pub fn malformed_value(&self, value: &str, cause: &str) -> ManifestError {
        self.malformed(self.line_of(value), cause)
    }

    pub fn line_of(&self, value: &str) -> Option<usize> {
        self.text.find(value).map(|offset| self.line_at(offset))
    }

    pub fn bad_choice(&self, why: String) -> ManifestError {
        ManifestError::BadChoice { path: self.path.clone(), why }
    }

    pub fn nothing_for(&self, target: String, supported: String) -> ManifestError {
        ManifestError::NothingForTarget { path: self.path.clone(), target, supported }
    }

    fn line_at(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }
}
