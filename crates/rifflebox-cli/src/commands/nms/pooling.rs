//! Finds out whether an unused label keeps boxes apart that would otherwise drop each other.

use std::mem;

use foldhash::{HashMap, HashSet};

use crate::detections::Detections;
use crate::formats::UnusedLabel;

/// Each label that is tried alone costs a selection.
const LABELS_TRIED_ALONE: usize = 8;

/// The names of the labels that matter. `differs` says if other groups change the result.
///
/// If all labels together change nothing then none does alone, so a file that passes costs at most
/// one more selection.
pub(super) fn labels_that_matter<'a, E>(
    labels: &'a [UnusedLabel],
    detections: &mut Detections,
    differs: impl Fn(&Detections) -> Result<bool, E>,
) -> Result<Vec<&'a str>, E> {
    let mut names_if_they_matter = |labels: &'a [UnusedLabel]| {
        let ungrouped = || vec![0; detections.count()];
        let mut groups = Groups::new(detections.groups.clone().unwrap_or_else(ungrouped));
        let splitting: Vec<_> = labels.iter().filter(|label| groups.split_by(label)).collect();
        if splitting.is_empty() {
            return Ok(vec![]);
        }
        // If a label names the images, it also decides what counts towards each image's limit.
        let mut images = detections.images.clone().map(Groups::new);
        if let Some(images) = &mut images {
            splitting.iter().for_each(|label| _ = images.split_by(label));
        }
        let old_groups = detections.groups.replace(groups.of_row);
        let old_images = mem::replace(&mut detections.images, images.map(|it| it.of_row));
        let matter = differs(detections);
        (detections.groups, detections.images) = (old_groups, old_images);
        Ok(if matter? { splitting.iter().map(|it| it.name.as_str()).collect() } else { vec![] })
    };
    let together = if labels.is_empty() { vec![] } else { names_if_they_matter(labels)? };
    if together.is_empty() {
        return Ok(together);
    }
    let mut alone = vec![];
    for label in labels.chunks(1).take(LABELS_TRIED_ALONE) {
        alone.extend(names_if_they_matter(label)?);
    }
    Ok(if alone.is_empty() { together } else { alone })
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
