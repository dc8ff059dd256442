//! [`Members`]: a wheel's files, by the paths that they get when it is installed.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    io::{Read, Seek},
};

use crate::binary::{self, ReadError};
use crate::collect::archive::Wheel;

/// The most that is read of METADATA, or of a source file that a rule searches.
pub const LONGEST_TEXT: u64 = 1 << 20;

/// A wheel's members, by the path that each gets below `site-packages`.
pub struct Members<'a, R> {
    wheel: RefCell<Wheel<'a, R>>,
    pub indices: BTreeMap<String, usize>,
}

impl<'a, R: Read + Seek> Members<'a, R> {
    pub fn of(wheel: Wheel<'a, R>) -> Self {
        let indices = wheel.names().iter().map(|name| installed_path(name)).zip(0..).collect();
        Self { wheel: RefCell::new(wheel), indices }
    }

    pub fn text(&self, path: &str, limit: u64) -> Result<Option<String>, ReadError> {
        self.indices.get(path).map(|&index| self.wheel.borrow_mut().text(index, limit)).transpose()
    }

    pub fn inflate(&self, path: &str) -> Result<Box<dyn binary::ReadAt>, ReadError> {
        self.wheel.borrow_mut().inflate(self.indices[path])
    }
}

/// Installers move the files of `NAME.data/purelib` and `NAME.data/platlib` to the top.
fn installed_path(member: &str) -> String {
    let moved = member.split_once(".data/").filter(|(folder, _)| !folder.contains('/'));
    let moved = moved.and_then(|(_, rest)| {
        ["purelib/", "platlib/"].into_iter().find_map(|folder| rest.strip_prefix(folder))
    });
    moved.unwrap_or(member).to_owned()
}
