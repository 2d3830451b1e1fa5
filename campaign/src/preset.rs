//! The flags that make each target pipeline, with each expander.

use std::fmt;
use std::str::FromStr;

use crate::llc::{Input, Recipe};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub(crate) triple: &'static str,
    /// How the triples of input for this target begin.
    pub(crate) architectures: &'static [&'static str],
    /// The CPUs whose scheduling model lets the pipeliner run. The first is the default.
    pub(crate) cpus: &'static [&'static str],
    /// What llc needs to add the pipeliner.
    enable: &'static str,
    pub(crate) emulator: &'static str,
    /// `BITS` and `BYTES` stand for the length of a scalable vector.
    emulator_flags: &'static str,
    /// What llc needs for an object that lld can link.
    pub(crate) object_flags: &'static str,
    /// What turns off the target's own passes that move accesses.
    pub(crate) in_order_flags: &'static str,
}

const LEAST_VECTOR_BITS: u32 = 128;

impl Target {
    pub(crate) fn has(&self, triple: &str) -> bool {
        self.architectures.iter().any(|it| triple.starts_with(it))
    }
}

const AARCH64: Target = Target {
    triple: "aarch64-linux-gnu",
    architectures: &["aarch64", "arm64"],
    cpus: &["neoverse-v1", "neoverse-n1", "cortex-a510", "neoverse-v2", "a64fx", "cortex-a57"],
    enable: "-O2 -aarch64-enable-pipeliner",
    emulator: "qemu-aarch64",
    // With short vectors, a few hundred elements are enough to reach the kernel.
    emulator_flags: "-cpu max,sve-default-vector-length=BYTES",
    object_flags: "",
    in_order_flags: "",
};

const HEXAGON: Target = Target {
    triple: "hexagon-unknown-linux-musl",
    architectures: &["hexagon"],
    // QEMU refuses code for later ones.
    cpus: &["hexagonv67", "hexagonv66", "hexagonv60"],
    enable: "-O2",
    emulator: "qemu-hexagon",
    emulator_flags: "",
    object_flags: "-hexagon-small-data-threshold=0",
    in_order_flags: "-disable-packetizer",
};

const PPC64LE: Target = Target {
    triple: "powerpc64le-linux-gnu",
    architectures: &["powerpc64le", "ppc64le"],
    cpus: &["pwr9", "pwr8", "pwr10"],
    enable: "-O2 -ppc-enable-pipeliner",
    emulator: "qemu-ppc64le",
    emulator_flags: "-cpu power10",
    object_flags: "",
    in_order_flags: "",
};

const RISCV64: Target = Target {
    triple: "riscv64-linux-gnu",
    architectures: &["riscv64"],
    cpus: &["sifive-p670", "sifive-u74", "sifive-p450"],
    enable: "-O2 -riscv-enable-pipeliner",
    emulator: "qemu-riscv64",
    emulator_flags: "-cpu rv64,v=true,vext_spec=v1.0,vlen=BITS",
    object_flags: "",
    in_order_flags: "",
};

const THUMB: Target = Target {
    triple: "thumbv7em-none-eabihf",
    architectures: &["thumb"],
    cpus: &["cortex-m7"],
    enable: "-O3",
    emulator: "qemu-arm",
    emulator_flags: "-cpu max",
    object_flags: "",
    in_order_flags: "",
};

const SCALAR: &str = "-O2 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops";
const FAST: &str = "-O3 -ffast-math";
/// clang 22 crashes on some chains of phis in its pass that reuses vectors across iterations.
const HVX: &str = "-mhvx -mhvx-length=128b -mllvm -hexagon-vlcr-iteration-lim=0";
const MVE: &str = "-pipeliner-mve-cg";
/// LLVM's own limits turn most loops away.
const NO_LIMITS: &str =
    "-pipeliner-max-stages=100 -pipeliner-max-mii=100 -pipeliner-enable-copytophi=0";

/// A target, and the expander that llc is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preset {
    name: &'static str,
    pub(crate) target: &'static Target,
    expander: &'static str,
    /// How clang optimises.
    optimize: &'static str,
    /// What clang adds to the CPU.
    features: &'static str,
}

impl Preset {
    /// Every preset.
    pub const ALL: [Self; 13] = [
        Self::new("aarch64-mve", &AARCH64, MVE),
        Self::new("aarch64-default", &AARCH64, ""),
        // Given the choice, clang vectorises for SVE, and not for NEON.
        Self { optimize: "-O3", features: "+nosve", ..Self::new("aarch64-mvevec", &AARCH64, MVE) },
        Self::new("hexagon-default", &HEXAGON, ""),
        Self::new("hexagon-peel", &HEXAGON, "-pipeliner-experimental-cg"),
        Self::new("hexagon-window", &HEXAGON, "-window-sched=force"),
        Self::new("ppc64le-default", &PPC64LE, ""),
        Self::new("riscv64-default", &RISCV64, ""),
        Self::new("thumb-default", &THUMB, ""),
        Self { optimize: FAST, ..Self::new("sve-mve", &AARCH64, MVE) },
        Self { optimize: FAST, ..Self::new("sve-default", &AARCH64, "") },
        Self { optimize: "-O2", ..Self::new("rvv-default", &RISCV64, "") },
        Self { optimize: "-O2", ..Self::new("hexagon-unrolled", &HEXAGON, "") },
    ];

    const fn new(name: &'static str, target: &'static Target, expander: &'static str) -> Self {
        Self { name, target, expander, optimize: SCALAR, features: "" }
    }

    /// The CPUs that a campaign draws from.
    pub(crate) fn cpus(&self) -> &'static [&'static str] {
        match self.name {
            "sve-mve" | "sve-default" => &["neoverse-v1", "cortex-a510", "neoverse-v2", "a64fx"],
            "rvv-default" => &["sifive-p670"],
            _ => self.target.cpus,
        }
    }

    /// What `--preset` calls it.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl FromStr for Preset {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|preset| preset.name == name);
        found.ok_or_else(|| format!("there is no preset {name}"))
    }
}

/// A preset with further flags for llc, which override the preset's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Setup {
    pub(crate) preset: Preset,
    pub(crate) flags: Vec<String>,
    /// Whether Hexagon has its vector unit. clang uses it only for vectors that the C spells out.
    pub(crate) has_hvx: bool,
    /// The length of scalable vectors under the emulator, if it is not the least.
    pub(crate) vector_bits: Option<u32>,
    /// Whether `flags` are all that llc gets, so that the preset is for clang and QEMU alone.
    pub(crate) is_exact: bool,
}

impl Setup {
    pub(crate) fn new(preset: Preset, flags: Vec<String>) -> Self {
        Self { preset, flags, has_hvx: false, vector_bits: None, is_exact: false }
    }

    /// Just these flags, if `triple` is of a target whose code can be run.
    pub(crate) fn exact(triple: &str, flags: Vec<String>) -> Option<Self> {
        let preset = Preset::ALL.into_iter().find(|preset| preset.target.has(triple))?;
        Some(Self { is_exact: true, ..Self::new(preset, flags) })
    }

    pub(crate) fn recipe(&self, input: &Input) -> Recipe {
        let triple = format!("-mtriple={}", self.preset.target.triple);
        let triple = input.triple().is_none().then_some(triple);
        Recipe::new(triple.into_iter().chain(self.llc_flags()).collect())
    }

    /// The CPU that the flags choose. It has to reach clang too, since each function of the IR
    /// names its own.
    fn cpu(&self) -> &str {
        value(&self.flags, "mcpu").unwrap_or(self.preset.target.cpus[0])
    }

    /// The same, to be run with scalable vectors of this length.
    pub(crate) fn at_length(&self, vector_bits: Option<u32>) -> Self {
        Self { vector_bits, ..self.clone() }
    }

    pub(crate) fn emulator_flags(&self) -> String {
        let bits = self.vector_bits.unwrap_or(LEAST_VECTOR_BITS);
        let flags = self.preset.target.emulator_flags;
        flags.replace("BITS", &bits.to_string()).replace("BYTES", &(bits / 8).to_string())
    }

    /// The flags that choose clang's target.
    pub(crate) fn target_flags(&self) -> Vec<String> {
        let Preset { target, features, .. } = self.preset;
        let (triple, cpu) = (target.triple, self.cpu());
        let hvx = words(if self.has_hvx && *target == HEXAGON { HVX } else { "" });
        let flags = [format!("--target={triple}"), format!("-mcpu={cpu}{features}")];
        flags
            .into_iter()
            .chain(hvx)
            .chain(words("-ffreestanding -fno-math-errno -fno-pic"))
            .collect()
    }

    /// The flags with which clang makes IR.
    pub(crate) fn clang_flags(&self) -> Vec<String> {
        let optimize = words(self.preset.optimize);
        self.target_flags().into_iter().chain(optimize).chain(words("-S -emit-llvm")).collect()
    }

    pub(crate) fn llc_flags(&self) -> Vec<String> {
        if self.is_exact {
            return self.flags.clone();
        }
        let Preset { target, expander, .. } = self.preset;
        let default_cpu = format!("-mcpu={}", target.cpus[0]);
        let own = [target.enable, &default_cpu, NO_LIMITS, expander].into_iter().flat_map(words);
        let is_overridden = |flag: &String| self.flags.iter().any(|it| key(it) == key(flag));
        own.filter(|flag| !is_overridden(flag)).chain(self.flags.iter().cloned()).collect()
    }
}

/// The option that a flag sets.
pub(crate) fn key(flag: &str) -> &str {
    match flag.trim_start_matches('-') {
        "O0" | "O1" | "O2" | "O3" => "O",
        flag => flag.split_once('=').map_or(flag, |(key, _)| key),
    }
}

/// What the last of `flags` that sets `option` sets it to.
pub(crate) fn value<'f>(flags: &'f [String], option: &str) -> Option<&'f str> {
    let position = flags.iter().rposition(|flag| flag.starts_with('-') && key(flag) == option)?;
    let joined = flags[position].split_once('=').map(|(_, value)| value);
    joined.or(flags.get(position + 1).map(String::as_str))
}

pub(crate) fn words(flags: &str) -> impl Iterator<Item = String> {
    flags.split_whitespace().map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_replaces_the_presets_and_the_cpu_reaches_clang() {
        for flags in ["-mcpu=a64fx -O3", "-O3 --mcpu a64fx"] {
            let setup = Setup::new(Preset::ALL[0], words(flags).collect());
            let llc = setup.llc_flags().join(" ");
            assert!(llc.ends_with(flags) && !llc.contains("neoverse") && !llc.contains("-O2"));
            assert!(setup.clang_flags().contains(&"-mcpu=a64fx".into()));
        }
    }
}
