//! A new virtual environment, in place of a Python that the system manages (PEP 668).

use std::path::Path;

use super::{
    host::{Host, Stop},
    manager::{Manager, Resolution, Work},
    wheels::Wheels,
};
use crate::collect::owner::answers::Wanted;

pub struct NewEnvironment<'a> {
    pub folder: &'a Path,
    pub wheels: Wheels,
}

impl Manager for NewEnvironment<'_> {
    fn resolve(&self, work: &Work, host: &mut dyn Host) -> Result<Resolution, Stop> {
        let empty = self.wheels.in_new_environment(host, &work.scratch.join("empty"), false)?;
        let mut wanted = Vec::new();
        for (position, install) in work.route.installs.iter().enumerate() {
            // In an empty environment, a later install would pick a torch of its own.
            let options: &[&str] = if position == 0 { &[] } else { &["--no-deps"] };
            wanted.extend(empty.resolve(work, host, install, options)?.wanted);
        }
        Ok(Resolution { wanted, ..Resolution::default() })
    }

    // Nothing is removed, so the install can do its own downloading.
    fn download(
        &self,
        _: &Work,
        _: &mut dyn Host,
        _: &Resolution,
        _: &[Wanted],
    ) -> Result<(), Stop> {
        Ok(())
    }

    fn install(&self, work: &Work, host: &mut dyn Host, _: &[String]) -> Result<(), Stop> {
        let new = self.wheels.in_new_environment(host, self.folder, true)?;
        work.route.installs.iter().try_for_each(|it| new.install_whole(work, host, it))?;
        work.route.rebuilds.iter().try_for_each(|it| new.rebuild(work, host, it))
    }
}
