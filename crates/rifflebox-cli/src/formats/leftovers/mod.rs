//! Finds the fields that look like labels among those that nothing reads.
//!
//! A label is text or a whole number that repeats. Whole numbers are let off if they count rows or
//! scatter as measurements do. In doubt they are labels: a refusal costs a flag, a miss costs rows.
//!
//! If no known field names the images, two more kinds may: times and pictures' names that never
//! repeat, as with one box a frame, and any number that comes in runs, as a drone's latitude does.

mod hints;

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::csv::parse_number;
use crate::groups::GroupNumbers;
use hints::Hint;

const PICTURE_EXTENSIONS: [&str; 7] = ["jpg", "jpeg", "png", "tif", "tiff", "bmp", "webp"];
const BLANKS: [&str; 7] = ["", "-", "na", "n/a", "nan", "null", "none"];
const BLANK: i64 = i64::MIN;
/// Above this, a float no longer tells whole numbers apart.
const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
/// So few different numbers never show that they are measurements.
const FEW_VALUES: usize = 16;
/// Class numbers may leave gaps within a range as wide as this.
const WIDEST_CLASS_RANGE: u64 = 100;
/// After this many rows, a field that does not come in runs is not expected to start.
const ROWS_TO_SHOW_RUNS: usize = 1000;

/// A field that may tell images or classes apart, but is not used for it.
pub(crate) struct UnusedLabel {
    /// As a message shows it.
    pub(crate) name: String,
    /// One for each row from `first_row` on. Rows have the same label if these are equal.
    pub(crate) values: Vec<i64>,
    pub(crate) first_row: usize,
}

/// The unread fields of one file.
pub(super) struct Leftovers {
    fields: Vec<Leftover>,
    /// Whether a field that is read names each image, and not only its video.
    knows_images: bool,
    images: GroupNumbers,
    image_of_row: Vec<u32>,
}

impl Leftovers {
    pub(super) fn new(knows_images: bool) -> Self {
        Self { fields: vec![], knows_images, images: GroupNumbers::default(), image_of_row: vec![] }
    }

    /// Watches the field at `position`, unless its name shows that it is no label.
    pub(super) fn watch(&mut self, position: usize, name: &str, shown: String) {
        let (hint, may_name_images) = (Hint::of(name), !self.knows_images);
        if hint != Hint::NoLabel {
            let field = Leftover { position, shown, hint, may_name_images, ..Leftover::default() };
            self.fields.push(field);
        }
    }

    pub(super) fn push<'a>(
        &mut self,
        image: impl Iterator<Item = &'a [u8]> + Clone,
        field_at: impl Fn(usize) -> &'a [u8],
    ) {
        if !self.fields.is_empty() {
            let image = self.images.number(image);
            self.image_of_row.push(image);
            self.fields.retain_mut(|field| field.push(field_at(field.position), image as usize));
        }
    }

    pub(super) fn into_labels(self) -> Vec<UnusedLabel> {
        let label =
            |Leftover { shown, values, .. }| UnusedLabel { name: shown, values, first_row: 0 };
        let is_label = |field: &Leftover| field.looks_like_a_label(&self.image_of_row);
        self.fields.into_iter().filter(is_label).map(label).collect()
    }
}

#[derive(Default)]
struct Leftover {
    position: usize,
    shown: String,
    hint: Hint,
    may_name_images: bool,
    /// Whole numbers as they are, and anything else as its hash.
    values: Vec<i64>,
    has_text: bool,
    has_picture_name: bool,
    /// Whether its numbers are of a kind that is only a label if it comes in runs.
    needs_runs: bool,
    /// For each image, the value in its latest row.
    latest: Vec<i64>,
    /// How the value has gone from one row of an image to its next.
    has_risen: bool,
    has_fallen: bool,
    times_unchanged: usize,
}

impl Leftover {
    /// Returns false once the values show that the field is no label.
    fn push(&mut self, field: &[u8], image: usize) -> bool {
        let is_numeric = matches!(field.first(), Some(b'0'..=b'9' | b'-' | b'+' | b'.'));
        if is_numeric && self.hint == Hint::Measure {
            return false;
        }
        let number = is_numeric.then(|| parse_number(field.strip_suffix(b"%").unwrap_or(field)));
        let hash = || FixedState::default().hash_one(field) as i64;
        let value = match number.flatten().filter(|number| number.abs() < LARGEST_EXACT) {
            Some(number) if number.fract() == 0.0 => {
                self.needs_runs |= self.hint == Hint::Vague;
                number as i64
            }
            Some(_) if self.hint != Hint::Time => {
                self.needs_runs = true;
                hash()
            }
            _ if BLANKS.iter().any(|blank| field.eq_ignore_ascii_case(blank.as_bytes())) => BLANK,
            _ => {
                self.has_text = true;
                self.has_picture_name |= self.may_name_images && is_picture_name(field);
                hash()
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
        let may_yet_run = self.values.len() < ROWS_TO_SHOW_RUNS || self.comes_in_runs();
        !self.needs_runs || self.may_name_images && may_yet_run
    }

    fn comes_in_runs(&self) -> bool {
        2 * self.times_unchanged >= self.values.len()
    }

    /// A measurement that is mostly zero has runs too, but keeps coming back to that value.
    fn seldom_returns(&self) -> bool {
        let count_runs = |values: &[i64]| values.chunk_by(|a, b| a == b).count();
        2 * count_runs(&self.values) < 3 * count_runs(&sorted(self.values.iter().copied()))
    }

    fn looks_like_a_label(&self, image_of_row: &[u32]) -> bool {
        let only_describes_images = !self.has_risen && !self.has_fallen;
        if only_describes_images {
            return false;
        }
        if self.needs_runs {
            return self.comes_in_runs() && self.seldom_returns();
        }
        let suggests_images =
            matches!(self.hint, Hint::Time | Hint::Image) || self.has_picture_name;
        if self.may_name_images && suggests_images {
            return true;
        }
        let counts_rows = !self.has_text && !self.has_fallen && self.times_unchanged == 0;
        let filled = || image_of_row.iter().zip(&self.values).filter(|(_, it)| **it != BLANK);
        if counts_rows || self.hint == Hint::Serial && !repeats(&sorted(filled())) {
            return false;
        }
        let values = sorted(filled().map(|(_, &value)| value));
        repeats(&values) && (self.has_text || self.hint == Hint::Time || !self.scatters(&values))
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

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    items
}

fn repeats<T: Eq>(sorted: &[T]) -> bool {
    sorted.windows(2).any(|pair| pair[0] == pair[1])
}

pub(super) fn is_picture_name(field: &[u8]) -> bool {
    let Some(dot) = memchr::memrchr(b'.', field) else { return false };
    PICTURE_EXTENSIONS.iter().any(|known| field[dot + 1..].eq_ignore_ascii_case(known.as_bytes()))
}
