//! Formats results for people to read. Each view is a function from a result to a string.
//!
//! - A report is shown by [`text`] in a terminal, by [`markdown`] in an issue, and by [`html`] in a
//!   notebook or browser. [`parts`] holds the pieces that those three share.
//! - [`cluster`], [`inspection`], [`solution`], [`diff`], [`probe`] and [`glossary`] show the other commands' results.
//! - [`style::Style`] carries the colour and verbosity settings of the terminal views.
//!
//! Text from a file or a driver is untrusted, so every view escapes it.

pub mod build;
pub mod cluster;
pub mod diff;
mod environment;
pub mod glossary;
pub mod html;
pub mod inspection;
pub mod markdown;
pub mod parts;
pub mod probe;
pub mod repair;
pub mod solution;
pub mod style;
pub mod text;
