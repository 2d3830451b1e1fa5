//! The flags that add to a contract.

use pipeproof::Contract;

use crate::status::Failure;

#[derive(clap::Args)]
#[group(id = "contract")]
#[command(next_help_heading = "Contract")]
pub(crate) struct Arguments {
    /// Take these pointers of BEFORE, such as 'x0,x1', to have C's `restrict`
    #[arg(long, value_name = "NAMES")]
    noalias: Vec<String>,
    /// The registers that hold the results of an assembly function, or 'none'
    #[arg(long, value_name = "NAMES")]
    returns: Vec<String>,
    /// Assume this of an input of BEFORE, such as 'x3 >= 1' or 'x3 % 2 == 0'; may be repeated
    #[arg(long, value_name = "CONDITION")]
    assume: Vec<String>,
}

impl Arguments {
    pub(crate) fn contract(&self) -> Result<Contract, Failure> {
        let mut contract = Contract::default();
        let blame = |flag| move |error| Failure::new(format_args!("--{flag}: {error}"));
        for names in &self.noalias {
            contract.noalias(names).map_err(blame("noalias"))?;
        }
        for names in &self.returns {
            contract.returns(names).map_err(blame("returns"))?;
        }
        for condition in &self.assume {
            contract.assume(condition).map_err(blame("assume"))?;
        }
        Ok(contract)
    }
}
