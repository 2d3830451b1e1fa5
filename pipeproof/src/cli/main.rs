//! The `pipeproof` program. Each command has a module, which reads its arguments and prints.

mod assembly;
mod build;
mod campaign;
mod cc;
mod check;
mod compare;
mod compilers;
mod contract;
mod files;
mod generate;
mod jobs;
mod junit;
mod llc;
mod log;
mod pipeline;
mod progress;
mod project;
mod reduce;
mod replay;
mod rewrite;
mod run;
mod running;
mod status;
mod unroll;
mod vectorize;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use status::{Failure, Status};

/// Proves that software pipelining left a function's meaning alone, for every trip count, or
/// shows an input on which it did not.
#[derive(Parser)]
#[command(name = "pipeproof", after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  pipeproof check f.before.mir f.after.mir    prove or refute one pair
  pipeproof check --json pairs/               every pair in a folder, a JSON line for each function

Exit status, the first that applies:
  1  something is refuted, or llc crashed
  2  bad input or usage
  3  something is unknown
  0  otherwise";

#[derive(Subcommand)]
enum Command {
    Check(check::Arguments),
    Pipeline(pipeline::Arguments),
    Unroll(unroll::Arguments),
    Vectorize(vectorize::Arguments),
    Run(run::Arguments),
    Compare(compare::Arguments),
    Generate(generate::Arguments),
    Llc(llc::Arguments),
    Cc(cc::Arguments),
    Project(project::Arguments),
    Campaign(campaign::Arguments),
    Reduce(reduce::Arguments),
    #[command(name = reduce::TEST_COMMAND, hide = true)]
    ReduceTest(reduce::TestArguments),
    /// Print a script that completes pipeproof's arguments in a shell
    #[command(after_help = "Example:\n  source <(pipeproof completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// A check makes many small allocations. The library leaves the choice to its host.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let solver = pipeproof::solver_version();
    let shown = solver.clone().unwrap_or_else(|unsupported| unsupported.reason);
    let command = Cli::command().version(format!("{} ({shown})", env!("CARGO_PKG_VERSION")));
    let cli = Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit());
    let outcome =
        solver.map_err(Failure::new).and_then(|_| log::start()).and_then(|()| run(cli.command));
    let code = outcome.unwrap_or_else(Failure::report).code();
    if pipeproof_verdict::raw::has_abandoned_work() {
        // An orderly exit would tear Z3 down under that work.
        let _ = io::stdout().flush();
        signal_hook::low_level::exit(code.into());
    }
    code.into()
}

fn run(command: Command) -> Result<Status, Failure> {
    match command {
        Command::Check(arguments) => check::run(&arguments),
        Command::Pipeline(arguments) => pipeline::run(&arguments),
        Command::Unroll(arguments) => unroll::run(&arguments),
        Command::Vectorize(arguments) => vectorize::run(&arguments),
        Command::Generate(arguments) => generate::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Llc(arguments) => llc::run(&arguments),
        Command::Cc(arguments) => cc::run(&arguments),
        Command::Project(arguments) => project::run(&arguments),
        Command::ReduceTest(arguments) => reduce::test(&arguments),
        Command::Campaign(arguments) => campaign::run(&arguments),
        Command::Reduce(arguments) => reduce::run(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "pipeproof", &mut script);
            io::stdout().write_all(&script)?;
            Ok(Status::Fine)
        }
    }
}
