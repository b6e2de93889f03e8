//! What the name of a column or key says about its tie to the box.

use crate::formats::names::{self, Role};

/// Words that add nothing to a measure, as in `bbox_width`.
const BOX_WORDS: &str = "box bbox bb";
/// Names with one of these are about something else: `tile_x`, `mask_score`, `num_keypoints`.
const UNRELATED_WORDS: &str = "image img tile patch slice frame offset id index idx score scores \
    conf confidence class label name num count mode format type";
const OUTLINE_WORDS: &str = "segmentation poly polygon polygons geometry geom wkt outline contour \
    contours points corners vertices";
const POSITION_WORDS: &str = "x y box bbox boxes rbox obb quad rect xyxy xywh xyxyn xywhn mask \
    masks rle segments keypoints kpts landmarks center centre centroid coordinates coords";
const SIZE_WORDS: &str = "area width height perimeter diagonal aspect";

#[derive(Clone, Copy, PartialEq)]
pub(in crate::formats) enum Kind {
    /// An edge, the centre or a side of the box, if its value agrees.
    Measure(Role),
    /// A bare `width` or `height`, which is the image's unless its value is the box's.
    AnySide(Role),
    /// In square pixels, of the box or of an outline.
    Area,
    /// Pairs of x and y.
    Outline,
    /// Triples of x, y and visibility.
    Keypoints,
    /// A centre, a size and an angle, as Ultralytics writes beside the corners.
    RotatedBox,
    OtherSize,
    OtherPosition,
    /// Only the value can show that it is geometry.
    Unknown,
}

impl Kind {
    pub(in crate::formats) fn of(name: &str) -> Self {
        let words = names::words(name);
        let has = |list| names::any_among(&words, list);
        let plain: String =
            words.iter().filter(|word| !names::is_among(word, BOX_WORDS)).cloned().collect();
        // `words` leaves out digits, which tell x1 from x2.
        let digits: String = name.chars().filter(char::is_ascii_digit).collect();
        match Role::of(&format!("{plain}{digits}")) {
            Some(role @ (Role::Width | Role::Height)) if !has(BOX_WORDS) => Self::AnySide(role),
            Some(role) if role.is_coordinate() => Self::Measure(role),
            _ if has(UNRELATED_WORDS) => Self::Unknown,
            _ if plain == "area" => Self::Area,
            _ if plain == "keypoints" => Self::Keypoints,
            _ if plain == "rbox" => Self::RotatedBox,
            _ if has(SIZE_WORDS) => Self::OtherSize,
            _ if has(OUTLINE_WORDS) => Self::Outline,
            _ if has(POSITION_WORDS) || words.iter().any(|word| is_coordinate(word)) => {
                Self::OtherPosition
            }
            _ => Self::Unknown,
        }
    }
}

fn is_coordinate(word: &str) -> bool {
    Role::of(word).is_some_and(Role::is_coordinate)
}
