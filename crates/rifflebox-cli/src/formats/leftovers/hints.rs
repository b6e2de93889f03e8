//! What the name of an unread field says about its being a label.

use crate::formats::names;

/// Words for what follows a detection between images, or qualifies it.
const NO_LABEL_WORDS: &str = "anchor track tracker tracking iscrowd difficult truncated occluded";
const MEASURE_WORDS: &str = "area width height size length depth distance dist diameter radius \
    perimeter volume weight speed velocity altitude elevation temperature brightness intensity \
    count rank points pixels px mm cm km kg percent pct scale";
/// Beside one of these, a word for a measurement does not make one, as in `frame_count`.
const LABEL_WORDS: &str = "id class category code frame";
const TIME_WORDS: &str = "time timestamp t ts sec secs second seconds ms msec millis";
const IMAGE_WORDS: &str = "frame image img photo picture";
const SERIAL_WORDS: &str = "id index idx level row no num number det detection box bbox object obj";

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Hint {
    #[default]
    None,
    NoLabel,
    /// A measurement, unless its values are words.
    Measure,
    /// A label, though it may have a fraction.
    Time,
    Image,
    /// Such as `index` or `object_id`, which mostly number the boxes of an image.
    Serial,
    /// No name, as pandas writes its index, or a bare `count`: mostly not a label, but may be frames.
    Vague,
}

impl Hint {
    pub(super) fn of(name: &str) -> Self {
        let words = names::words(name);
        let has = |list| names::any_among(&words, list);
        match names::simplify(name).as_str() {
            "" | "count" => Self::Vague,
            _ if has("unnamed") => Self::Vague,
            _ if has(NO_LABEL_WORDS) && !has("name") => Self::NoLabel,
            _ if has(MEASURE_WORDS) && !has(LABEL_WORDS) => Self::Measure,
            _ if has(TIME_WORDS) => Self::Time,
            _ if has(IMAGE_WORDS) && !has("x y") => Self::Image,
            _ if is_serial(&words) => Self::Serial,
            _ => Self::None,
        }
    }
}

fn is_serial(words: &[String]) -> bool {
    !words.is_empty() && words.iter().all(|word| names::is_among(word, SERIAL_WORDS))
}
