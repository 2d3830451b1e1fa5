//! The tools that build and run code for each target.

use std::process::Command;

pub(crate) struct Machine {
    /// How the folders of the corpus and the files in `operands` are named.
    pub(crate) name: &'static str,
    pub(crate) triple: &'static str,
    /// For llc. They allow every opcode that has a meaning.
    pub(crate) flags: &'static str,
    pub(crate) emulator: &'static str,
}

pub(crate) const MACHINES: &[Machine] = &[
    Machine {
        name: "aarch64",
        triple: "aarch64-linux-gnu",
        flags: "-mcpu=neoverse-v1 -aarch64-enable-pipeliner",
        emulator: "qemu-aarch64 -cpu max",
    },
    Machine {
        name: "hexagon",
        triple: "hexagon-unknown-linux-musl",
        // The linker has no relocations for small data.
        flags: "-mcpu=hexagonv67 -mattr=+hvxv67,+hvx-length128b -hexagon-small-data-threshold=0",
        emulator: "qemu-hexagon",
    },
    Machine {
        name: "ppc64le",
        triple: "powerpc64le-linux-gnu",
        flags: "-mcpu=pwr9 -ppc-enable-pipeliner",
        emulator: "qemu-ppc64le -cpu power10",
    },
    Machine {
        name: "riscv64",
        triple: "riscv64-linux-gnu",
        flags: "-mcpu=sifive-p670 -mattr=+zbkb -target-abi=lp64d -riscv-enable-pipeliner",
        emulator: "qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0,vlen=128,zbkb=true,Zfh=true",
    },
    Machine {
        name: "thumb",
        triple: "thumbv7em-none-eabihf",
        flags: "-mcpu=cortex-m7 -O3",
        emulator: "qemu-arm -cpu max",
    },
];

/// A command that is stopped if it takes too long. `words` has the program and its first flags.
pub(crate) fn command(words: &str) -> Command {
    let mut command = Command::new("timeout");
    command.arg("60").args(words.split_ascii_whitespace());
    command
}

/// What `command` prints. It must succeed.
pub(crate) fn output(command: &mut Command) -> Vec<u8> {
    let done = command.output().expect("`timeout` should be installed");
    let complaint = String::from_utf8_lossy(&done.stderr);
    let last: Vec<_> =
        complaint.lines().filter(|line| !line.starts_with([' ', '#'])).take(40).collect();
    assert!(done.status.success(), "{command:?}: {}\n{}", done.status, last.join("\n"));
    done.stdout
}
