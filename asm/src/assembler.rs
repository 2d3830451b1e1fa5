//! From the user's text to an object, by way of llvm-mc.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::image::Image;
use crate::machine::Machine;
use crate::source::{Directives, Expanded, words};
use crate::{Error, Settings, tool};

const PROGRAMS: [&str; 2] = ["llvm-mc-22", "llvm-mc"];

/// How to get an assembler that will do.
pub(crate) const ADVICE: &str = "reading assembly needs llvm-mc from LLVM 22, as in Debian's llvm-22 package; --llvm-mc names one";

pub(crate) struct Assembler<'a> {
    pub(crate) machine: &'static Machine,
    program: PathBuf,
    settings: &'a Settings,
    /// Where includes are looked for. The first is the file's own folder.
    folders: Vec<PathBuf>,
}

pub(crate) struct Assembled {
    pub(crate) expanded: Expanded,
    pub(crate) image: Image,
}

impl<'a> Assembler<'a> {
    pub(crate) fn new(
        machine: &'static Machine,
        path: &Path,
        settings: &'a Settings,
    ) -> Result<Self, Error> {
        let program = match &settings.llvm_mc {
            Some(given) => {
                which::which(given).map_err(|_| format!("there is no program {}", given.display()))
            }
            None => (PROGRAMS.iter().find_map(|it| which::which(it).ok()))
                .ok_or("there is no llvm-mc on the path".into()),
        };
        let program = program.map_err(|cause| Error::new(0, format_args!("{cause}: {ADVICE}")))?;
        let here = Path::new(".");
        let own = path.parent().filter(|it| it.is_dir()).unwrap_or(here);
        let folders = [own].into_iter().chain(settings.include_dirs.iter().map(PathBuf::as_path));
        let folders: Result<_, _> = folders.map(|it| std::path::absolute(here.join(it))).collect();
        Ok(Self { machine, program, settings, folders: folders.map_err(|it| Error::new(0, it))? })
    }

    /// llvm-mc for this machine.
    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-triple", self.machine.triple, "-mattr", self.machine.features]);
        command
    }

    /// A `.S` file is preprocessed, and so is any if there are macros to define. Builds differ on a
    /// `.s` file that has only conditionals, so that is taken in whichever way it makes sense.
    pub(crate) fn assemble(&self, text: &str, path: &Path) -> Result<Assembled, Error> {
        let defines = &self.settings.defines;
        let preprocessed =
            || self.object(Expanded::preprocessed(text, self.machine, &self.folders, defines)?);
        let (directives, is_named_so) =
            (Directives::of(text), path.extension().is_some_and(|it| it == "S"));
        if is_named_so || !defines.is_empty() || directives == Directives::Certain {
            return preprocessed();
        }
        let verbatim = self.object(Expanded::verbatim(text));
        if directives == Directives::None {
            return verbatim;
        }
        match (verbatim, preprocessed()) {
            (Ok(one), Ok(other)) if one.image.digest() != other.image.digest() => Err(Error::new(
                0,
                "it is one program with the C preprocessor and another without: \
                 name it .S or give a -D to have it preprocessed",
            )),
            (Ok(assembled), Err(_)) => Ok(assembled),
            (_, preprocessed) => preprocessed,
        }
    }

    fn object(&self, expanded: Expanded) -> Result<Assembled, Error> {
        let comment = self.machine.comment;
        let folders = [&self.folders[..], &[".".into()]].concat();
        let expanded = expanded.with_includes(&folders, comment)?;
        self.machine.check_directives(&expanded.code(comment))?;
        let mut command = self.command();
        command.args(["-filetype=obj", "-g", "-dwarf-version=4", "-save-temp-labels", "-no-warn"]);
        for folder in &self.folders {
            command.arg("-I").arg(folder);
        }
        let output = tool::run(&mut command, &expanded.for_assembler(self.machine));
        let output = output.map_err(|cause| Error::new(0, cause))?;
        if !output.succeeded {
            return Err(self.complaint(&output.stderr, &expanded));
        }
        let image = Image::read(&output.stdout, |line| expanded.origin(line)).map_err(|cause| {
            Error::new(0, format_args!("cannot read what llvm-mc made: {cause}"))
        })?;
        Ok(Assembled { expanded, image })
    }

    /// The first error. In a macro, its last note has the line that the user wrote.
    fn complaint(&self, stderr: &str, expanded: &Expanded) -> Error {
        let mut lines = stderr.lines().skip_while(|it| !it.contains("error: "));
        let Some((place, cause)) = lines.next().and_then(|it| it.split_once("error: ")) else {
            let said = stderr.lines().next().unwrap_or("it says nothing");
            let program = self.program.display();
            return Error::new(0, format_args!("{program} failed ({said}): {ADVICE}"));
        };
        let notes = lines
            .take_while(|it| !it.contains("error: "))
            .filter(|it| it.contains("while in macro"));
        let number = |it: &str| words(it.strip_prefix("<stdin>:")?).next()?.parse().ok();
        let line = [place].into_iter().chain(notes).filter_map(number).last();
        let cause = format!("it does not assemble for {}: {cause}", self.machine.name);
        Error::new(line.map_or(0, |it| expanded.origin(it)), cause)
    }
}
