//! Turns labels, such as an image's name and a class, into the library's group numbers.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};
use unicode_normalization::UnicodeNormalization;

use crate::messages::show;

/// The labels of one detection.
pub(crate) trait Labels<'a>: IntoIterator<Item = &'a [u8], IntoIter: Clone> {}

impl<'a, T: IntoIterator<Item = &'a [u8], IntoIter: Clone>> Labels<'a> for T {}

#[derive(Default)]
pub(crate) struct GroupNumbers {
    numbers: HashMap<Box<[u8]>, u32>,
    /// Reused, so that only a new group allocates.
    key: Vec<u8>,
    /// Rows mostly have the labels of the row before, which then need no look-up.
    previous_labels: Vec<Vec<u8>>,
    previous_number: Option<u32>,
    /// The hashes of the keys in lower case.
    caseless: HashSet<u64>,
    /// The first labels that differ from earlier ones only in letter case, as a message shows them.
    pub(crate) case_twin: Option<String>,
}

impl GroupNumbers {
    pub(crate) fn count(&self) -> usize {
        self.numbers.len()
    }

    /// The number shared by all detections that have these labels. Every call has as many.
    pub(crate) fn number<'a>(&mut self, labels: impl Labels<'a>) -> u32 {
        let labels = labels.into_iter();
        // `==` would call `memcmp`, which costs more than these few bytes.
        let is_same = |(old, new): (&Vec<u8>, &[u8])| old.iter().eq(new);
        if let Some(number) = self.previous_number
            && self.previous_labels.iter().zip(labels.clone()).all(is_same)
        {
            return number;
        }
        self.previous_labels.resize(labels.clone().count(), vec![]);
        labels.zip(&mut self.previous_labels).for_each(|(new, old)| new.clone_into(old));
        let number = self.look_up();
        *self.previous_number.insert(number)
    }

    fn look_up(&mut self) -> u32 {
        let labels = &self.previous_labels;
        self.key.clear();
        for label in labels {
            let start = self.key.len();
            push_canonical(label, &mut self.key);
            // The length tells ("ab", "c") from ("a", "bc").
            let length = (self.key.len() - start) as u32;
            self.key.extend(length.to_le_bytes());
        }
        if let Some(&number) = self.numbers.get(self.key.as_slice()) {
            return number;
        }
        // The library refuses a count of boxes long before this could wrap.
        let number = self.numbers.len() as u32;
        self.numbers.insert(self.key.as_slice().into(), number);
        self.key.make_ascii_lowercase();
        let is_twin = !self.caseless.insert(self.numbers.hasher().hash_one(&self.key));
        if is_twin && self.case_twin.is_none() {
            let filled = labels.iter().filter(|label| !label.is_empty());
            self.case_twin = Some(filled.map(show).collect::<Vec<_>>().join(", "));
        }
        number
    }
}

/// Spells alike what differs only by the program that wrote it: 3 and 3.0, or the two encodings of
/// an accent. Labels are not parsed as numbers, which would join 007 to 7 and round long ids.
fn push_canonical(label: &[u8], key: &mut Vec<u8>) {
    if !label.is_ascii()
        && let Ok(text) = str::from_utf8(label)
    {
        key.extend(text.nfc().collect::<String>().bytes());
    } else {
        key.extend(without_zero_fraction(label));
    }
}

fn without_zero_fraction(label: &[u8]) -> &[u8] {
    let whole = label.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'-')).count();
    match label.split_at(whole) {
        (whole @ [_, ..], [b'.' | b',', zeros @ ..]) if zeros.iter().all(|&b| b == b'0') => whole,
        _ => label,
    }
}
