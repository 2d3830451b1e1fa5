//! The selects and phis by which a pointer has one root or another.

use pipeproof_ir::{Choice, Name, Way};

use super::body::{Body, Statement, local};
use super::pointer::{Ancestry, Root};

/// How many values are passed in the search for ways, whose number may be exponential.
const MAX_VISITS: usize = 64;

impl<'a> Body<'a> {
    pub(super) fn choice(&self, name: &'a str, ancestry: &Ancestry<'_, 'a>) -> Option<Choice> {
        let deciders = ancestry.forks.iter().map(|it| self.decider(it)).collect::<Option<_>>()?;
        let mut ways = Vec::new();
        let mut pending = vec![(name, Vec::new(), Vec::new())];
        for _ in 0..MAX_VISITS {
            let Some((name, mut passed, arms)) = pending.pop() else { break };
            let statement = self.definition(name);
            let Some((statement, sources)) = statement.and_then(|it| Some((it, it.sources()?)))
            else {
                let argument = self.arguments.get(name).map(|&position| Root::Argument(position));
                let root = argument.or(statement.map(|it| Root::Result(name, it)))?;
                ways.push(Way { arms, root: self.known_root(root)? });
                continue;
            };
            passed.push(name);
            for (position, source) in sources.into_iter().enumerate() {
                let Some(source) = local(source).filter(|it| !passed.contains(it)) else {
                    continue;
                };
                let mut arms = arms.clone();
                if statement.is_fork() {
                    let edge = statement.inputs().map(|inputs| inputs[position].1.into());
                    arms.push((
                        self.decider(statement)?,
                        edge.unwrap_or(position.to_string().into()),
                    ));
                }
                pending.push((source, passed.clone(), arms));
            }
        }
        Some(Choice { deciders, ways })
    }

    /// Two that are the same have one name. So do all constants, which have many spellings.
    fn decider(&self, fork: &Statement<'a>) -> Option<Name> {
        if fork.opcode == "phi" {
            return Some(fork.block.into());
        }
        let condition = fork.items().next()?;
        match local(condition) {
            Some(name) => self.home(name).map(|_| name.into()),
            None => (!condition.contains('%')).then(|| "".into()),
        }
    }
}
