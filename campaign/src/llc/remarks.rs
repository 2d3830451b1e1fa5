//! What the pipeliner says of each function.

use std::collections::HashMap;

use saphyr::{LoadableYamlNode, Yaml};

use super::text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Remarks {
    /// The II and the number of stages of each loop that went on to an expander.
    pub(crate) schedules: Vec<(u32, u32)>,
    /// Why other loops did not.
    pub(crate) refusals: Vec<String>,
}

/// Reads the file that `-pass-remarks-output` names.
pub(crate) fn parse(file: &str) -> HashMap<String, Remarks> {
    let mut all = HashMap::<_, Remarks>::new();
    let mut schedule = None;
    for document in text::documents(file) {
        let Some((kind, mapping)) = document.split_once('\n') else { continue };
        let Some((function, message)) = message(mapping) else { continue };
        let remarks = all.entry(function).or_default();
        if kind.contains("!Passed") {
            remarks.schedules.extend(schedule.take());
        } else if let Some(figures) = message.strip_prefix("Schedule found with") {
            let mut numbers = figures.split([' ', ',']).filter_map(|word| word.parse().ok());
            schedule = numbers.next().zip(numbers.next().map(|last: u32| last.saturating_add(1)));
        } else if kind.contains("!Analysis") && !remarks.refusals.contains(&message) {
            remarks.refusals.push(message);
        }
    }
    all
}

/// The function of one remark, and its pieces joined.
fn message(mapping: &str) -> Option<(String, String)> {
    let remark = Yaml::load_from_str(mapping).ok()?.pop()?;
    let pieces = remark.as_mapping_get("Args")?.as_sequence()?.iter();
    let pieces = pieces.filter_map(|piece| piece.as_mapping()?.values().next()?.as_str());
    Some((remark.as_mapping_get("Function")?.as_str()?.into(), pieces.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_counts_only_if_it_is_used() {
        let remark = |kind, function, message| {
            format!("--- !{kind}\nFunction: {function}\nArgs:\n  - String: '{message}'\n...\n")
        };
        let found = "Schedule found with Initiation Interval: '\n  - II: '2'\n  \
                     - String: ', MaxStageCount: '\n  - MaxStageCount: '3";
        let file = [
            remark("Analysis", "f", found),
            remark("Analysis", "f", "Too many stages"),
            remark("Missed", "f", "Failed to pipeline loop"),
            remark("Analysis", "g", found),
            remark("Passed", "g", "Pipelined succesfully!"),
        ];
        let all = parse(&file.concat());
        let refusals = vec!["Too many stages".into()];
        assert_eq!(all["f"], Remarks { schedules: vec![], refusals });
        assert_eq!(all["g"], Remarks { schedules: vec![(2, 4)], refusals: vec![] });
    }
}
