//! The command and the words for a plan that goes through the environment's owner.

mod commands;
mod notes;

pub use commands::{actions, command};
pub use notes::{caveats, conda_phrase, name, requirements_note};
