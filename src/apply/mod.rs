//! Carries out a plan's `Route`: the work of `gpucompat fix --apply`.
//!
//! A [`Transaction`] resolves the plan, then downloads, removes and installs, in that order. Each
//! owner is a `Manager`, and pip and uv pip are `Wheels`. A [`Backup`] keeps the files that will
//! change, and puts them back with no installer and no network.
//!
//! Programs are started by the [`Host`], which the Python side implements.

mod backup;
mod conda;
mod host;
mod manager;
mod new_environment;
mod pixi;
mod poetry;
mod transaction;
mod uv;
mod wheels;

pub use backup::{Backup, Unrestored};
pub use host::{Command, Host, Output, SizeQuery, Stop};
pub use transaction::Transaction;
