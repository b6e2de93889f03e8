//! Finds out whether an unused label keeps boxes apart that would otherwise drop each other.

use foldhash::{HashMap, HashSet};

use crate::formats::UnusedLabel;

/// Each label that is tried alone costs a selection.
const LABELS_TRIED_ALONE: usize = 8;

/// The names of the labels that matter. `differs` says if other groups change the result.
///
/// If all labels together change nothing then none does alone, so a file that passes costs at most
/// one more selection.
pub(super) fn labels_that_matter<E>(
    labels: &[UnusedLabel],
    groups: impl Fn() -> Vec<u32>,
    mut differs: impl FnMut(Vec<u32>) -> Result<bool, E>,
) -> Result<Vec<&str>, E> {
    if labels.is_empty() {
        return Ok(vec![]);
    }
    let mut finest = Groups::new(groups());
    let splitting: Vec<_> = labels.iter().filter(|label| finest.split_by(label)).collect();
    if splitting.is_empty() || !differs(finest.of_row)? {
        return Ok(vec![]);
    }
    let mut names = vec![];
    for label in labels.iter().take(LABELS_TRIED_ALONE) {
        let mut alone = Groups::new(groups());
        if alone.split_by(label) && differs(alone.of_row)? {
            names.push(label.name.as_str());
        }
    }
    if names.is_empty() {
        names.extend(splitting.iter().map(|label| label.name.as_str()));
    }
    Ok(names)
}

struct Groups {
    of_row: Vec<u32>,
    count: u32,
}

impl Groups {
    fn new(of_row: Vec<u32>) -> Self {
        Self { count: of_row.iter().max().map_or(0, |last| last + 1), of_row }
    }

    /// Returns whether any group had several values. Its first value keeps the group's number.
    fn split_by(&mut self, label: &UnusedLabel) -> bool {
        let count_before = self.count;
        let (mut parts, mut seen) = (HashMap::default(), HashSet::default());
        for (group, &value) in self.of_row[label.first_row..].iter_mut().zip(&label.values) {
            *group = *parts.entry((*group, value)).or_insert_with(|| {
                if seen.insert(*group) {
                    return *group;
                }
                self.count += 1;
                self.count - 1
            });
        }
        self.count > count_before
    }
}
