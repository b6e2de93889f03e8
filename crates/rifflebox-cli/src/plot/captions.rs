//! The image and the class of each box, as text.

use crate::groups::GroupNumbers;

#[derive(Default)]
pub(crate) struct Captions {
    pub(super) images: Labels,
    pub(super) classes: Labels,
}

impl Captions {
    pub(crate) fn push(&mut self, image: &[u8], class: &[u8]) {
        self.images.push(image);
        self.classes.push(class);
    }
}

#[derive(Default)]
pub(super) struct Labels {
    /// Each label once, in order of appearance.
    pub(super) names: Vec<String>,
    /// For each row, a position in `names`.
    pub(super) of_row: Vec<usize>,
    numbers: GroupNumbers,
}

impl Labels {
    fn push(&mut self, label: &[u8]) {
        let number = self.numbers.number([label]) as usize;
        if number == self.names.len() {
            self.names.push(String::from_utf8_lossy(label).into());
        }
        self.of_row.push(number);
    }
}
