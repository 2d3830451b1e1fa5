//! One program that clang's driver starts.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::dump;
use crate::preset::key;

/// The options whose value is a file that `-cc1` writes beside its output. It is the next word,
/// unless the option ends in `=`.
const SIDE_OUTPUTS: [&str; 14] = [
    "-dependency-file",
    "-dependency-dot",
    "-module-dependency-dir",
    "-header-include-file",
    "-serialize-diagnostic-file",
    "-diagnostic-log-file",
    "-opt-record-file",
    "-split-dwarf-output",
    "-stack-usage-file",
    "-coverage-notes-file",
    "-coverage-notes-file=",
    "-ftime-trace=",
    "-stats-file=",
    "-fmodule-output=",
];

/// The options whose value is the driver's command line, which goes into the object.
const RECORDS: [&str; 2] = ["-dwarf-debug-flags", "-record-command-line"];

/// The options of `-cc1` that llc has under another name.
const FOR_LLC: [(&str, &str); 5] = [
    ("-target-cpu", "-mcpu"),
    ("-target-abi", "-target-abi"),
    ("-mrelocation-model", "-relocation-model"),
    ("-mcmodel", "-code-model"),
    ("-mfloat-abi", "-float-abi"),
];

/// The switches of `-cc1` that shape its output and leave no trace in the IR, each with llc's own.
const OUTPUT_SWITCHES: [(&str, &str); 10] = [
    ("-faddrsig", "-addrsig"),
    ("-ffunction-sections", "-function-sections"),
    ("-fdata-sections", "-data-sections"),
    ("-fno-unique-section-names", "-unique-section-names=false"),
    ("-femulated-tls", "-emulated-tls"),
    ("-fno-use-init-array", "-use-ctors"),
    ("-fno-zero-initialized-in-bss", "-nozero-initialized-in-bss"),
    ("-fstack-size-section", "-stack-size-section"),
    ("-fno-verbose-asm", "-asm-verbose=false"),
    ("-debugger-tuning=lldb", "-debugger-tune=lldb"),
];

/// A program and its arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Job(pub(super) Vec<OsString>);

impl Job {
    /// Reads what `-###` prints: each job on a line that begins with a space, and each word quoted.
    pub(super) fn parse_all(listing: &[u8]) -> Vec<Self> {
        let (mut jobs, mut rest) = (Vec::new(), listing);
        while !rest.is_empty() {
            let mut words = Vec::new();
            while let Some(quoted) = rest.strip_prefix(b" \"") {
                let (mut word, mut bytes) = (Vec::new(), quoted.iter());
                while let Some(&byte) = bytes.next().filter(|&&byte| byte != b'"') {
                    word.extend(if byte == b'\\' { bytes.next().copied() } else { Some(byte) });
                }
                words.push(OsString::from_vec(word));
                rest = bytes.as_slice();
            }
            jobs.extend((!words.is_empty()).then_some(Self(words)));
            rest = rest.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default();
        }
        jobs
    }

    pub(super) fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    pub(super) fn has_prefix(&self, prefix: &str) -> bool {
        self.0.iter().any(|word| word.as_bytes().starts_with(prefix.as_bytes()))
    }

    fn values(&self, option: &str) -> impl Iterator<Item = &OsStr> {
        self.0.windows(2).filter(move |pair| pair[0] == option).map(|pair| &*pair[1])
    }

    pub(super) fn is_compiler(&self) -> bool {
        self.0.get(1).is_some_and(|word| word == "-cc1")
    }

    /// Whether it runs the code generator.
    pub(super) fn generates_code(&self) -> bool {
        self.is_compiler() && (self.has("-emit-obj") || self.has("-S"))
    }

    /// Whether it is the link of LTO, or makes bitcode for one.
    pub(super) fn defers_code(&self) -> bool {
        if !self.is_compiler() {
            return ["-plugin-opt", "--plugin-opt", "--lto-"].iter().any(|it| self.has_prefix(it));
        }
        let embeds = self.has_prefix("-fembed-bitcode")
            && !self.has("-fembed-bitcode=off")
            && !self.has("-fembed-bitcode=marker");
        (self.has_prefix("-emit-llvm") || self.generates_code())
            && (self.has_prefix("-flto=") || self.has("-flto") || embeds)
    }

    /// Whether flags that are added to the driver's would show in its output or its messages.
    pub(super) fn records_flags(&self) -> bool {
        self.has("-v") || RECORDS.iter().any(|it| self.has(it))
    }

    /// The same, where values keep their names. Those show which pass made a pointer.
    pub(super) fn keeping_names(mut self) -> Self {
        self.0.retain(|it| it != "-discard-value-names");
        self
    }

    /// The same, with no `-###` in its record of the driver's flags.
    pub(super) fn without_listing_flag(mut self) -> Self {
        const LISTING: &[u8] = b" -###";
        for position in 1..self.0.len() {
            let mut record = self.0[position].as_bytes().to_vec();
            let found = record.windows(LISTING.len()).position(|it| it == LISTING);
            if let Some(at) = found.filter(|_| RECORDS.iter().any(|it| self.0[position - 1] == *it))
            {
                record.drain(at..at + LISTING.len());
                self.0[position] = OsString::from_vec(record);
            }
        }
        self
    }

    /// An option of LLVM's with which the pipeliner cannot be watched.
    pub(super) fn conflict(&self) -> Option<String> {
        let mut options = self.values("-mllvm").map(OsStr::to_string_lossy);
        options.find(|it| it.starts_with('@') || dump::CONFLICTS.contains(&key(it))).map(Into::into)
    }

    pub(super) fn output(&self) -> Option<&Path> {
        self.values("-o").last().map(Path::new)
    }

    /// What `-cc1` reads.
    pub(super) fn input(&self) -> &Path {
        Path::new(self.0.last().map_or(OsStr::new(""), |word| word))
    }

    /// The same, of another input in another language.
    pub(super) fn reading(mut self, input: &Path, language: Option<&str>) -> Self {
        self.0.pop();
        self.with(language.into_iter().flat_map(|it| ["-x", it])).with([input])
    }

    pub(super) fn with(mut self, flags: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    /// The same, with `flags` before its input.
    pub(super) fn given(mut self, flags: &[&str]) -> Self {
        let input = self.0.pop();
        self.with(flags).with(input)
    }

    /// The same, with another action than to generate code.
    pub(super) fn emitting(mut self, action: &[&str]) -> Self {
        self.0.retain(|word| word != "-emit-obj" && word != "-S");
        self.given(action)
    }

    /// The same, but that it writes `output` and files beside it, and nothing of the build's.
    pub(super) fn writing(mut self, output: &Path) -> Self {
        for position in 1..self.0.len() {
            let (previous, word) = (&self.0[position - 1], &self.0[position]);
            let beside = |option: &str| output.with_extension(option.trim_matches(['-', '=']));
            let joined =
                |it: &&&str| it.ends_with('=') && word.as_bytes().starts_with(it.as_bytes());
            if previous == "-o" {
                self.0[position] = output.into();
            } else if let Some(option) = SIDE_OUTPUTS.iter().find(|it| previous == **it) {
                self.0[position] = beside(option).into();
            } else if let Some(option) = SIDE_OUTPUTS.iter().find(joined) {
                self.0[position] =
                    OsString::from_iter([option.as_ref(), beside(option).as_os_str()]);
            }
        }
        self
    }

    pub(super) fn triple(&self) -> Option<String> {
        Some(self.values("-triple").last()?.to_string_lossy().into())
    }

    /// The llc that is beside its program, if there is one.
    pub(super) fn llc_beside(&self) -> Option<PathBuf> {
        Some(Path::new(self.0.first()?).with_file_name("llc")).filter(|llc| llc.is_file())
    }

    /// [`Self::llc_flags`], and those with which llc writes the same file too. The level is first.
    pub(super) fn flags_to_finish(&self) -> Vec<String> {
        let switches = OUTPUT_SWITCHES.iter().filter(|(own, _)| self.has(own));
        let features = self.values("-target-feature").map(|it| format!("-mattr={}", it.display()));
        let flags = self.llc_flags().into_iter().chain(switches.map(|it| it.1.into()));
        flags.chain(features).collect()
    }

    /// The flags with which llc does to the job's IR what the job does, as nearly as it can.
    pub(super) fn llc_flags(&self) -> Vec<String> {
        let words: Vec<_> = self.0.iter().map(|word| word.to_string_lossy()).collect();
        let level = match words.iter().rev().find_map(|word| word.strip_prefix("-O")) {
            None | Some("0") => "-O0",
            Some("1" | "g") => "-O1",
            Some("3" | "4" | "fast") => "-O3",
            Some(_) => "-O2",
        };
        let renamed = FOR_LLC.iter().filter_map(|(option, name)| {
            let joined =
                words.iter().rev().find_map(|it| it.strip_prefix(option)?.strip_prefix('='));
            let value = joined.or_else(|| self.values(option).last()?.to_str())?;
            Some(format!("{name}={value}"))
        });
        let fuses = self.has("-ffp-contract=fast").then(|| "-fp-contract=fast".to_owned());
        let passed_on = self.values("-mllvm").map(|it| it.to_string_lossy().into_owned());
        [level.into()].into_iter().chain(renamed).chain(fuses).chain(passed_on).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(words: &str) -> Job {
        Job(words.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn a_word_may_hold_anything() {
        let listing =
            b"clang version 22\n (in-process)\n \"cc\" \"-DA=\\\"\\$\\\\\n \xff\"\n \"ld\" \"\"\n";
        let odd = OsString::from_vec(b"-DA=\"$\\\n \xff".into());
        assert_eq!(Job::parse_all(listing), [Job(vec!["cc".into(), odd]), job("ld ")]);
    }

    #[test]
    fn a_job_that_is_run_again_writes_none_of_the_builds_files() {
        let real = job("cc -cc1 -dependency-file f.d -MT f.o -ftime-trace=f.json -o f.o f.c");
        let expected = "cc -cc1 -dependency-file t/0.dependency-file -MT f.o \
                        -ftime-trace=t/0.ftime-trace -o t/0 f.c";
        assert_eq!(real.writing(Path::new("t/0")), job(expected));
    }

    #[test]
    fn values_keep_their_names() {
        let real = job("cc -cc1 -discard-value-names -O2 f.c");
        assert_eq!(real.keeping_names(), job("cc -cc1 -O2 f.c"));
    }

    #[test]
    fn llc_gets_the_level_the_cpu_and_llvms_own_flags() {
        let real = job("cc -cc1 -O3 -Os -target-cpu pwr9 -mcmodel=large -mllvm -a=1 f.c");
        assert_eq!(real.llc_flags().join(" "), "-O2 -mcpu=pwr9 -code-model=large -a=1");
    }
}
