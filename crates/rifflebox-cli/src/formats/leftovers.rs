//! Finds the fields that look like labels among those that nothing reads.
//!
//! A label is text or a whole number that repeats. Whole numbers are let off if they count rows or
//! scatter as measurements do. In doubt they are labels: a refusal costs a flag, a miss costs rows.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::csv::parse_number;
use super::names;
use crate::groups::GroupNumbers;

/// Words for what counts detections, follows one between images, or qualifies it.
const NO_LABEL_WORDS: &str =
    "anchor unnamed track tracker tracking iscrowd difficult truncated occluded";
/// Words for a measurement, unless its values are words or a `LABEL_WORDS` is beside it.
const MEASURE_WORDS: &str = "area width height size length depth distance dist diameter radius \
    perimeter volume weight speed velocity altitude elevation temperature brightness intensity \
    count rank points pixels px mm cm km kg percent pct";
const LABEL_WORDS: &str = "id class category code frame";
/// Words for a time, which is a label though it has a fraction.
const TIME_WORDS: &str = "time timestamp t ts sec secs second seconds ms msec millis";
const BLANKS: [&str; 7] = ["", "-", "na", "n/a", "nan", "null", "none"];
const BLANK: i64 = i64::MIN;
/// Above this, a float no longer tells whole numbers apart.
const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
/// So few different numbers never show that they are measurements.
const FEW_VALUES: usize = 16;
/// Class numbers may leave gaps within a range as wide as this.
const WIDEST_CLASS_RANGE: u64 = 100;

/// A field that may tell images or classes apart, but is not used for it.
pub(crate) struct UnusedLabel {
    /// As a message shows it.
    pub(crate) name: String,
    /// One for each row from `first_row` on. Rows have the same label if these are equal.
    pub(crate) values: Vec<i64>,
    pub(crate) first_row: usize,
}

/// The unread fields of one file.
#[derive(Default)]
pub(super) struct Leftovers {
    fields: Vec<Leftover>,
    images: GroupNumbers,
}

impl Leftovers {
    /// Watches the field at `position`, unless its name shows that it is no label.
    pub(super) fn watch(&mut self, position: usize, name: &str, shown: String) {
        let words = names::words(name);
        if !name.is_empty() && !names::any_among(&words, NO_LABEL_WORDS) {
            let has = |list| names::any_among(&words, list);
            let (is_time, is_measure) = (has(TIME_WORDS), has(MEASURE_WORDS) && !has(LABEL_WORDS));
            self.fields.push(Leftover {
                position,
                shown,
                is_time,
                is_measure,
                ..Leftover::default()
            });
        }
    }

    pub(super) fn push<'a>(
        &mut self,
        image: impl Iterator<Item = &'a [u8]> + Clone,
        field_at: impl Fn(usize) -> &'a [u8],
    ) {
        if !self.fields.is_empty() {
            let image = self.images.number(image) as usize;
            self.fields.retain_mut(|field| field.push(field_at(field.position), image));
        }
    }

    pub(super) fn into_labels(self) -> Vec<UnusedLabel> {
        let label =
            |Leftover { shown, values, .. }| UnusedLabel { name: shown, values, first_row: 0 };
        self.fields.into_iter().filter(Leftover::looks_like_a_label).map(label).collect()
    }
}

#[derive(Default)]
struct Leftover {
    position: usize,
    shown: String,
    /// What the name says.
    is_time: bool,
    is_measure: bool,
    /// Whole numbers as they are, and text as its hash.
    values: Vec<i64>,
    has_text: bool,
    /// For each image, the value in its latest row.
    latest: Vec<i64>,
    /// How the value has gone from one row of an image to its next.
    has_risen: bool,
    has_fallen: bool,
    times_unchanged: usize,
}

impl Leftover {
    /// Returns false once a value shows that the field is a measurement.
    fn push(&mut self, field: &[u8], image: usize) -> bool {
        let is_numeric = matches!(field.first(), Some(b'0'..=b'9' | b'-' | b'+' | b'.'));
        let number = is_numeric.then(|| parse_number(field.strip_suffix(b"%").unwrap_or(field)));
        if is_numeric && self.is_measure {
            return false;
        }
        let value = match number.flatten().filter(|number| number.abs() < LARGEST_EXACT) {
            Some(number) if number.fract() == 0.0 => number as i64,
            Some(_) if !self.is_time => return false,
            _ if BLANKS.iter().any(|blank| field.eq_ignore_ascii_case(blank.as_bytes())) => BLANK,
            _ => {
                self.has_text = true;
                FixedState::default().hash_one(field) as i64
            }
        };
        self.values.push(value);
        match self.latest.get_mut(image) {
            Some(latest) => {
                self.has_risen |= value > *latest;
                self.has_fallen |= value < *latest;
                self.times_unchanged += usize::from(value == *latest && value != BLANK);
                *latest = value;
            }
            None => self.latest.push(value),
        }
        true
    }

    fn looks_like_a_label(&self) -> bool {
        let only_describes_images = !self.has_risen && !self.has_fallen;
        let counts_rows = !self.has_text && !self.has_fallen && self.times_unchanged == 0;
        if only_describes_images || counts_rows {
            return false;
        }
        let mut sorted: Vec<_> = self.values.iter().copied().filter(|&it| it != BLANK).collect();
        sorted.sort_unstable();
        let repeats = sorted.windows(2).any(|pair| pair[0] == pair[1]);
        repeats && (self.has_text || self.is_time || !self.scatters(&sorted))
    }

    /// Numbers of images come in runs or in order, and those of classes are few or close together.
    fn scatters(&self, sorted: &[i64]) -> bool {
        let counts = || sorted.chunk_by(|a, b| a == b).map(<[_]>::len);
        let (different, lone) = (counts().count(), counts().filter(|&count| count == 1).count());
        let range = sorted[sorted.len() - 1].abs_diff(sorted[0]);
        let is_unordered = self.has_risen && self.has_fallen;
        is_unordered
            && 4 * self.times_unchanged < sorted.len()
            && different > FEW_VALUES
            && range > WIDEST_CLASS_RANGE.max(2 * different as u64)
            && 10 * lone >= different
    }
}
