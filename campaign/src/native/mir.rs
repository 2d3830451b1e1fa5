//! Runs a witness on a pair that is given as MIR.

use std::env::temp_dir;
use std::fs;

use super::{Reproducer, driver, execute};
use crate::check::Counterexample;
use crate::error::{At, Result};
use crate::kernel::Kernel;

impl Reproducer<'_> {
    /// Whether the functions `before` and `after` of `texts` differ on the witness, once llc has
    /// finished them with `flags`.
    pub(crate) fn run_mir(
        &self,
        kernel: &Kernel,
        counterexample: &Counterexample,
        [before, after]: [String; 2],
        flags: &str,
    ) -> Result<bool> {
        let driver = driver::can_write(kernel).then(|| driver::write(kernel, counterexample));
        let Some(driver) = driver.flatten() else { return Ok(false) };
        let folder = tempfile::tempdir().at(temp_dir())?;
        for (name, text) in [("before.mir", before), ("after.mir", after), ("driver.c", driver)] {
            fs::write(folder.path().join(name), text).at(folder.path())?;
        }
        let object = |side| self.object(false, &format!("{flags} {side}.mir -o {side}.o"));
        let (link, run) = (self.link("before.o after.o")?, self.emulate("")?);
        let steps = [object("before"), object("after"), self.driver_object(), link, run];
        Ok(execute(&steps, folder.path())?.1)
    }
}
