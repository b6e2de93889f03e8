//! Keeps other copies of a row's geometry, such as an area or an outline, in step with its box.
//!
//! A copy follows the box only where its value shows how the two are tied. Any other is refused,
//! since it would go on describing the tile or the piece.

mod kinds;
pub(super) mod points;

use anyhow::{Context, Result};
use rifflebox::BoxFormat;

pub(super) use kinds::Kind;

use super::csv::parse_number;
use super::edits::Edits;
use super::names::Role;
use super::{FEWEST_NUMBERS_IN_A_BOX, Revision};
use crate::messages::show;
use crate::tiles::Placement;

/// How far a copy may be off through rounding, as a share of the box's size.
const ROUNDING: f64 = 0.02;
/// Merging goes through corners, which may change the last bits of a box that has not grown.
const LAST_BITS: f64 = 1e-12;

pub(super) enum Update {
    None,
    Number(f64),
    Text(Vec<u8>),
}

/// What `--untile` and `--merge` have done to one box.
pub(super) struct Change {
    old: Extent,
    new: Extent,
    placement: Placement,
    has_grown: bool,
    box_format: BoxFormat,
}

impl Change {
    /// `None` if they have done nothing. `old` and `image` are as the file has them.
    pub(super) fn of(
        box_format: BoxFormat,
        old: &[f64],
        image: &[u8],
        revision: &Revision,
    ) -> Option<Self> {
        let placement = revision.tiles.placement(image).unwrap_or(Placement::IN_PLACE);
        let mut moved = old.to_vec();
        placement.move_box(box_format, &mut moved);
        let noise = LAST_BITS * moved.iter().fold(0.0, |most, number| number.abs().max(most));
        let has_grown = moved.iter().zip(revision.coordinates).any(|(a, b)| (a - b).abs() > noise);
        let [old, new] = [old, revision.coordinates].map(|numbers| Extent::of(box_format, numbers));
        let change = Self { old, new, placement, has_grown, box_format };
        (has_grown || placement != Placement::IN_PLACE).then_some(change)
    }

    /// What becomes of the column or key `name`. `flag` is the one that passes it through.
    pub(super) fn follow(
        &self,
        name: &str,
        kind: Kind,
        value: &[u8],
        flag: &str,
    ) -> Result<Update> {
        self.update(kind, value).with_context(|| {
            let cause = if self.has_grown { "--merge grows" } else { "--untile moves" };
            format!(
                "{cause} the box, but cannot bring {name} along, which is {}: \
                 remove it, or pass {flag} {name} to leave it as it is",
                show(value),
                name = show(name)
            )
        })
    }

    fn update(&self, kind: Kind, value: &[u8]) -> Option<Update> {
        // Such as an empty field, `null` or `[]`.
        if !value.iter().any(u8::is_ascii_digit) {
            return Some(Update::None);
        }
        let is_resized = self.has_grown || self.placement.rate != 1.0;
        let number = parse_number(value);
        let recomputed = |measure: &dyn Fn(&Extent) -> Option<f64>, size: f64| {
            let counts_pixels = self.has_grown && measure(&self.old.plus_one()) == number;
            let measure = |it: Extent| measure(&if counts_pixels { it.plus_one() } else { it });
            let (old, new) = (measure(self.old)?, measure(self.new)?);
            let agrees = (number? - old).abs() <= (ROUNDING * size).max(last_digit(value));
            (agrees && new.is_finite()).then_some(Update::Number(new))
        };
        let measured = |role| recomputed(&|extent| extent.measure(role), self.old.longer_side());
        match kind {
            Kind::Area
            | Kind::OtherSize
            | Kind::AnySide(_)
            | Kind::Measure(Role::Width | Role::Height)
                if !is_resized =>
            {
                Some(Update::None)
            }
            Kind::Measure(Role::X) => measured(Role::Left).or_else(|| measured(Role::CentreX)),
            Kind::Measure(Role::Y) => measured(Role::Top).or_else(|| measured(Role::CentreY)),
            Kind::Measure(role) => measured(role),
            Kind::AnySide(role) => measured(role).or(Some(Update::None)),
            Kind::Area if self.has_grown => recomputed(&|it| Some(it.area()), self.old.area()),
            Kind::Area => {
                let scaled = number? / self.placement.rate.powi(2);
                scaled.is_finite().then_some(Update::Number(scaled))
            }
            Kind::Outline if self.has_grown => {
                points::map(value, 2, |point| self.same_corner(point)).map(Update::Text)
            }
            Kind::Outline => points::map(value, 2, |point| self.moved(point)).map(Update::Text),
            Kind::Keypoints if !self.has_grown => {
                points::map(value, 3, |point| self.moved(point)).map(Update::Text)
            }
            Kind::RotatedBox if !self.has_grown => self.moved_rotated_box(value).map(Update::Text),
            Kind::Keypoints | Kind::RotatedBox | Kind::OtherSize | Kind::OtherPosition => None,
            Kind::Unknown => (!looks_like_geometry(value)).then_some(Update::None),
        }
    }

    /// A point far from the box is in other units, such as a map's.
    fn moved(&self, point: [f64; 2]) -> Option<[f64; 2]> {
        let (Extent { low, high, .. }, reach) = (self.old, self.old.longer_side());
        let is_near = |axis: usize| (low[axis] - reach..=high[axis] + reach).contains(&point[axis]);
        let moved = self.placement.move_point(point);
        (is_near(0) && is_near(1) && moved.iter().all(|it| it.is_finite())).then_some(moved)
    }

    fn moved_rotated_box(&self, value: &[u8]) -> Option<Vec<u8>> {
        let numbers: [_; 5] = points::lists(value)?.concat().try_into().ok()?;
        let mut moved = numbers.map(|(_, number)| number);
        self.moved([moved[0], moved[1]])?;
        self.placement.move_box(BoxFormat::Cxcywha, &mut moved);
        let mut edits = Edits::default();
        edits.renumber(numbers.map(|(field, _)| field), moved);
        moved.iter().all(|number| number.is_finite()).then(|| edits.applied_to(value))
    }

    /// An outline that only traces the box can trace the grown one.
    fn same_corner(&self, point: [f64; 2]) -> Option<[f64; 2]> {
        if let Some((old, new)) = self.old.corners.zip(self.new.corners) {
            let distance = |corner: &[f64; 2]| (corner[0] - point[0]).hypot(corner[1] - point[1]);
            let nearest = old.iter().map(distance).zip(new).min_by(|a, b| a.0.total_cmp(&b.0))?;
            return (nearest.0 <= ROUNDING * self.old.area().sqrt()).then_some(nearest.1);
        }
        if self.box_format == BoxFormat::Cxcywha {
            return None;
        }
        let edge = |axis: usize| {
            let edges = [(self.old.low, self.new.low), (self.old.high, self.new.high)];
            let slack = ROUNDING * self.old.side(axis);
            let found = edges.into_iter().find(|(old, _)| (point[axis] - old[axis]).abs() <= slack);
            found.map(|(_, new)| new[axis])
        };
        Some([edge(0)?, edge(1)?])
    }
}

fn looks_like_geometry(value: &[u8]) -> bool {
    let has_many = |lists: Vec<Vec<_>>| lists.concat().len() >= FEWEST_NUMBERS_IN_A_BOX;
    points::is_wkt(value) || points::lists(value).is_some_and(has_many)
}

/// What a number may have lost by being cut to its digits: 1 for `12`, and 0.01 for `0.25`.
fn last_digit(number: &[u8]) -> f64 {
    let decimals = number.iter().rev().position(|byte| matches!(byte, b'.' | b','));
    0.1_f64.powi(decimals.unwrap_or(0) as i32)
}

/// The upright rectangle around a box's corners. A rotated box is taken before it is turned.
#[derive(Clone, Copy)]
struct Extent {
    low: [f64; 2],
    high: [f64; 2],
    /// Of a quad.
    corners: Option<[[f64; 2]; 4]>,
}

impl Extent {
    fn of(box_format: BoxFormat, numbers: &[f64]) -> Self {
        let [[left, right], [top, bottom]] = [0, 1].map(|axis| {
            let (first, second) = (numbers[axis], numbers[axis + 2]);
            let all = || numbers[axis..].iter().step_by(2).copied();
            match box_format {
                BoxFormat::Xyxy | BoxFormat::Quad => {
                    [all().fold(first, f64::min), all().fold(first, f64::max)]
                }
                BoxFormat::Xywh => [first, first + second],
                _ => [first - second / 2.0, first + second / 2.0],
            }
        });
        Self {
            low: [left, top],
            high: [right, bottom],
            corners: numbers.as_chunks().0.try_into().ok(),
        }
    }

    /// With its last row and column of pixels, as `--legacy-plus-one` counts them.
    fn plus_one(self) -> Self {
        Self { high: self.high.map(|edge| edge + 1.0), ..self }
    }

    fn side(&self, axis: usize) -> f64 {
        self.high[axis] - self.low[axis]
    }

    fn longer_side(&self) -> f64 {
        self.side(0).max(self.side(1))
    }

    fn area(&self) -> f64 {
        let Some([a, b, c, d]) = self.corners else { return self.side(0) * self.side(1) };
        ((c[0] - a[0]) * (d[1] - b[1]) - (d[0] - b[0]) * (c[1] - a[1])).abs() / 2.0
    }

    fn measure(&self, role: Role) -> Option<f64> {
        Some(match role {
            Role::Left => self.low[0],
            Role::Top => self.low[1],
            Role::Right => self.high[0],
            Role::Bottom => self.high[1],
            Role::CentreX => self.low[0].midpoint(self.high[0]),
            Role::CentreY => self.low[1].midpoint(self.high[1]),
            Role::Width => self.side(0),
            Role::Height => self.side(1),
            _ => return None,
        })
    }
}
